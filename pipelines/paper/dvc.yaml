# SNAKEMAKE_PROFILE=slurm dvc repro pipelines/paper/dvc.yaml
stages:
  paper-models:
    wdir: ../..
    cmd: snakemake models --cores all --config scale=paper
    deps:
      - Snakefile
      - workflow
      - src/bugfool
      - data/costa_rica_moths
      - data/nips17
      - data/gtsrb
      - data/stop_signs
      - data/mnist
      - data/speech_commands
      - data/speech_model
      - data/paper_inputs
      - data/birds
    params: &params [seed, experiments, methods, placements, sizes, tasks, moths, train_on, texture, scales.paper]
    outs:
      - results/paper/models: {persist: true}

  paper:
    wdir: ../..
    cmd: snakemake --cores all --config scale=paper
    deps:
      - Snakefile
      - workflow
      - src/bugfool
      - answers
      - results/paper/models
      - data/costa_rica_moths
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
