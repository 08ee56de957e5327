"""Inputs of networks: each kind learns an encoding, then yields batches."""
