"""Simulated worlds, the papers' experiments and timings."""
