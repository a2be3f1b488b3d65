# dvc repro pipelines/paper/dvc.yaml
stages:
  paper:
    wdir: ../..
    cmd: snakemake --cores all --config scale=paper
    # Snakemake fetches whichever moths params.yaml names, and only it can tell if they changed.
    always_changed: true
    deps:
      - Snakefile
      - workflow
      - src/bugfool
      - answers
      - data/nips17
      - data/gtsrb
      - data/stop_signs
      - data/mnist
      - data/speech_commands
      - data/speech_model
      - data/paper_inputs
      - data/birds
    params: [seed, experiments, methods, placements, sizes, tasks, model, moths, train_on, texture, runners, scales.paper]
    outs:
      - results/paper/.snakemake/metadata: {persist: true}
      - results/paper/data: {persist: true}
      - results/paper/models: {persist: true}
      - results/paper/tasks: {persist: true}
      - results/paper/attacks: {persist: true}
      - results/paper/analysis: {persist: true}
      - results/paper/listening: {persist: true}
      - results/paper/tables: {persist: true}
      - results/paper/figures: {persist: true}
      - results/paper/report.html: {persist: true}
    metrics:
      - results/paper/metrics.json: {persist: true}

plots:
  - ../../results/paper/figures/fig04_success.png
  - ../../results/paper/figures/fig05_iterations.png
  - ../../results/paper/tables/attacks.csv: {template: scatter, x: classifier_passes, y: natural_share}
