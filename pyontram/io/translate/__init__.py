"""Between the records that the package computes with and the entries of ``schema``, one pair of functions for each.

Whoever renames a record or a field changes it here, and files stay as they are.
"""
