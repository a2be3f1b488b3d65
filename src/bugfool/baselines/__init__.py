"""Whole-image attacks, which need none of the loop."""
