# What the workflow runs. docs/workflow.md explains every key.
scale: demo # demo, small or paper
seed: 0

# Each of these that is not null replaces the scale's own, in every experiment.
experiments: null # any of [inception, light, road_signs, defences, audio, mnist]
methods: null # [fast, paper]
placements: null # [optimised, pepg, random]
sizes: null # [32, 64, 128]; on ImageNet, as a share of the paper's 299 px
tasks: null # a count, or a list of numbers from 0
model: null # a timm name, for inception and light
moths: null # costa_rica or eu

train_on: false # true trains `fast` with `random` on until a patch works at most places
texture: # how the change that `fast` makes lies on a moth
  colour: 0.6
  stray_colour: 0.15
  shading: 0.75
  symmetry: 0.7
  last_resort: 1.0
  reserve: 100
runners: # how it trains that change
  count: 8
  lap: 4
  rate: 0.011
  momentum: 0.85
  averaging: 0.75
  smoothing: 0.6
  first_epsilon: 0.05
  epsilon_growth: 0.003
  max_epsilon: 0.3
  free_at_limit: false
  hit_rate: 0.9
  relief: 0.9
  deviations: 0.8

checkpoint_seconds: 60

scales:
  demo:
    real_data: false
    gpus: 0
    threads: 1
    moths: generated
    pretraining: {from_shipped: true, steps: 8, batch: 4, kid_samples: 32}
    light:
      model: test_resnet.r160_in1k
      tasks: 1
      sizes: [128]
      examples: 5
      passes: {fast: 900, paper: 1200}
      paper: {batch: 4, chroma_weight: 4, examples: 3, placements: [optimised]}
      heatmap_stride: 12
      relocated_examples: 10
      survival: {tasks: [0], examples: 3, passes: 900}
    road_signs:
      tasks: 1
      methods: [fast] # the paper's method needs minutes here
      placements: [optimised]
      sizes: [112, 128]
      examples: 5
      passes: {fast: 2400, paper: 3000}
      paper: {batch: 4}
      classifier: {width: 8, steps: 150, batch: 32}
    defences: {signs: 8, size: 8, passes: 20, steps: 20, rate: 0.003}
    audio:
      clips: 0
      examples: 5
      passes: {fast: 600, paper: 400}
      snr: 5 # the stand-in model is far harder to fool than the real one
      snr_sweep: [10]
      model: trained
      birds: recordings
      classifier: {width: 8, steps: 150, batch: 16}
      wavegan: {width: 16, critic_width: 2, steps: 10, batch: 2}
    mnist:
      classifier: {steps: 150, batch: 32}
      epsilons: [0.05, 0.1, 0.15, 0.2, 0.3]
      carlini_wagner_digits: 20

  small:
    real_data: true
    gpus: 0
    threads: 1
    moths: eu
    pretraining: {from_shipped: true, steps: 8, batch: 8, kid_samples: 200}
    inception:
      model: inception_v3.tv_in1k
      tasks: 50
      cell_tasks: {optimised-32: 20, optimised-64: 20, random-32: 20, random-64: 20, random-128: 20}
      examples: 100
      passes: {fast: 3000, paper: 16000}
      paper: {batch: 4, chroma_weight: 4, tasks: 10, placements: [optimised], sizes: [128]}
      heatmap_stride: 12
      relocated_examples: 10
      survival: {tasks: [25, 26, 27, 28, 29, 30, 31, 32, 33, 34], examples: 10, passes: 3000}
    road_signs:
      tasks: 5
      cell_tasks: {optimised-32: 1, optimised-64: 1, random-32: 1, random-64: 1}
      examples: 100
      passes: {fast: 4000, paper: 24000}
      paper: {batch: 8}
      classifier: {width: 16, steps: 1500, batch: 64}
    defences: {signs: 200, size: 8, passes: 200, steps: 1500}
    audio:
      clips: 0
      examples: 20
      passes: {fast: 1500, paper: 2400}
      snr: 20
      snr_sweep: [10, 30]
      model: tensorflow
      birds: recordings
      classifier: {width: 16, steps: 400, batch: 16}
      wavegan: {width: 16, critic_width: 2, steps: 100, batch: 2}
      survival: {tasks: [0, 1], examples: 10, passes: 3000}
    mnist:
      classifier: {steps: 3000, batch: 64}
      epsilons: [0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
      carlini_wagner_digits: 200

  paper:
    real_data: true
    gpus: 1
    threads: 4
    moths: costa_rica
    pretraining: {from_shipped: false, steps: 8400, batch: 32, kid_samples: 1000}
    wgan: {width: 8, steps: 100000, batch: 64}
    inception:
      model: inception_v3.tv_in1k
      tasks: 50
      examples: 100
      passes: {fast: 40000, paper: 3202000} # 50,000 iterations of 64, and verification
      paper: {batch: 64}
      heatmap_stride: 1
      relocated_examples: 100
      survival: {tasks: [25, 26, 27, 28, 29, 30, 31, 32, 33, 34], examples: 10, passes: 20000}
    road_signs:
      tasks: 5
      examples: 100
      passes: {fast: 40000, paper: 1282000} # 20,000 iterations of 64, and verification
      paper: {batch: 64}
      classifier: {width: 32, steps: 10000, batch: 128}
    defences: {signs: 1000, size: 8, passes: 400, steps: 15000}
    audio:
      clips: 500
      examples: 100
      passes: {fast: 40000, paper: 3202000}
      snr: 20
      snr_sweep: [10, 15, 25, 30, 35, 40]
      model: tensorflow
      birds: recordings
      classifier: {width: 64, steps: 18000, batch: 100}
      wavegan: {width: 64, critic_width: 64, steps: 20000, batch: 64}
      survival: {tasks: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], examples: 10, passes: 20000}
    mnist:
      classifier: {steps: 10000, batch: 128}
      epsilons: [0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
      carlini_wagner_digits: 10000
