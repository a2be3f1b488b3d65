"""What share of a labelled set a disguise can fool, and training that lowers it."""
