"""Tables and stored pictures in, figures out. Nothing here loads a model."""
