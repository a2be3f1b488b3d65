"""What share of a labelled set a disguise can fool."""
