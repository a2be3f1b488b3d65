"""Checking what bugfool stored, from its files."""
