"""What the demo uses in place of the data sets, so that it needs no download but the models."""
