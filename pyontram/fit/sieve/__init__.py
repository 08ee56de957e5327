"""A second learner for the networks' inputs: a space of functions that grows while it finds signal.

It looks for what the networks miss, such as jumps, ripples and fine detail. It serves β alone and is not saved.
"""
