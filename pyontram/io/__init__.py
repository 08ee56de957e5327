"""Saved models and data files."""
