"""From the record of a fit and new rows to distributions, and from those to frames."""
