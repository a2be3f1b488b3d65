"""From params.yaml to keyed jobs. Imports no torch, so that Snakemake starts quickly."""
