"""Checks against R, published results and simulated truth. Run each as python -m validation.NAME."""
