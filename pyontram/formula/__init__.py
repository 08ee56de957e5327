"""From a formula and a frame to a response and named matrices."""
