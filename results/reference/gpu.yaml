# What the reference run changes in params.yaml: a GPU gains from larger batches, and can afford more passes.
scale: small
scales:
  small:
    gpus: 1
    inception:
      passes: {fast: 6000, paper: 32000}
      paper: {batch: 16}
      survival: {passes: 6000}
    road_signs:
      passes: {fast: 6000, paper: 64000}
      paper: {batch: 64}
