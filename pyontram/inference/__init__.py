"""Tests, intervals, residuals, effects and scores of a fit."""
