# The demo; pipelines/ holds the other scales. Snakemake decides what to recompute, so every
# output must persist: DVC would otherwise delete it first.
stages:
  demo:
    cmd: snakemake --cores all --config scale=demo
    deps:
      - Snakefile
      - workflow
      - src/bugfool
      - answers
    params: [seed, experiments, methods, placements, sizes, tasks, model, moths, train_on, texture, runners, scales.demo]
    outs:
      - results/demo/.snakemake/metadata: {persist: true}
      - results/demo/data: {persist: true}
      - results/demo/models: {persist: true}
      - results/demo/tasks: {persist: true}
      - results/demo/attacks: {persist: true}
      - results/demo/analysis: {persist: true}
      - results/demo/listening: {persist: true}
      - results/demo/tables: {persist: true}
      - results/demo/figures: {persist: true}
      - results/demo/report.html: {persist: true}
    metrics:
      - results/demo/metrics.json: {persist: true}

plots:
  - results/demo/figures/fig04_success.png
  - results/demo/figures/fig05_iterations.png
  - results/demo/tables/attacks.csv: {template: scatter, x: classifier_passes, y: natural_share}
