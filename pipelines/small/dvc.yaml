# dvc repro pipelines/small/dvc.yaml
stages:
  small:
    wdir: ../..
    cmd: snakemake --cores all --config scale=small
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
    params: [seed, experiments, methods, placements, sizes, tasks, model, moths, train_on, texture, runners, scales.small]
    outs:
      - results/small/.snakemake/metadata: {persist: true}
      - results/small/data: {persist: true}
      - results/small/models: {persist: true}
      - results/small/tasks: {persist: true}
      - results/small/attacks: {persist: true}
      - results/small/analysis: {persist: true}
      - results/small/listening: {persist: true}
      - results/small/tables: {persist: true}
      - results/small/figures: {persist: true}
      - results/small/report.html: {persist: true}
    metrics:
      - results/small/metrics.json: {persist: true}

plots:
  - ../../results/small/figures/fig04_success.png
  - ../../results/small/figures/fig05_iterations.png
  - ../../results/small/tables/attacks.csv: {template: scatter, x: classifier_passes, y: natural_share}
