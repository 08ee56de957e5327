"""Exact maximum likelihood by Newton's method."""
