"""Simulated worlds and the papers' experiments, for `acquire bench`."""
