"""Bases of the transformation h."""
