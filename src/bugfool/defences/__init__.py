"""Published defences against patches, each as a wrapper round a model."""
