"""Frames of any library as checked columns, whole or in partitions."""
