# dvc repro pipelines/small/dvc.yaml
stages:
  small-models:
    wdir: ../..
    cmd: snakemake models --cores all --config scale=small
    deps:
      - Snakefile
      - workflow
      - src/bugfool
      - data/eu_moths
      - data/nips17
      - data/gtsrb
      - data/stop_signs
      - data/mnist
      - data/speech_commands
      - data/speech_model
      - data/paper_inputs
      - data/birds
    params: &params [seed, experiments, methods, placements, sizes, tasks, moths, train_on, texture, scales.small]
    outs:
      - results/small/models: {persist: true}

  small:
    wdir: ../..
    cmd: snakemake --cores all --config scale=small
    deps:
      - Snakefile
      - workflow
      - src/bugfool
      - answers
      - results/small/models
      - data/eu_moths
      - data/nips17
      - data/gtsrb
      - data/stop_signs
      - data/mnist
      - data/speech_commands
      - data/speech_model
      - data/paper_inputs
      - data/birds
    params: *params
    outs:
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
