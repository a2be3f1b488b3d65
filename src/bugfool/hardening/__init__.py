"""Adversarial training, and the checks that keep it from ruining a model."""
