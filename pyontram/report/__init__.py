"""Tables and figures, from numbers computed elsewhere."""
