"""Newton's method under linear constraints, and the linear algebra of the information matrix."""
