# Only for --software-deployment-method conda. By default, jobs use the Python that runs Snakemake.
channels: [conda-forge]
dependencies:
  - python=3.14
  - pip
  - pip: ["-e ../..[workflow]"]
