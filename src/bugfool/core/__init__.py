"""Settings, devices, checkpoints and files: what every other layer stands on."""
