"""Disguises: cut-outs, chirps, the GANs that imitate them, and their training."""
