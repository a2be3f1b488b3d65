# What the reference run changes in params.yaml: a GPU gains from larger batches, and can afford more passes.
scale: small
scales:
  small:
    gpus: 1
    inception:
      passes: {fast: 8000, paper: 40000}
      paper: {batch: 16}
      survival: {passes: 8000}
    road_signs:
      passes: {fast: 8000, paper: 96000}
      paper: {batch: 64}
