"""The models under attack. Each owns its preprocessing and its labels."""
