"""The record of a fit, and one package for each way to reach it."""
