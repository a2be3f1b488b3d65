"""Stored results in, tidy tables out."""
