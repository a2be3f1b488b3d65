"""What may happen to an example on its way to the model: the transformations of EOT."""
