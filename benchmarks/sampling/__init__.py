"""Samplers compared on simulated sources, with the same luck for each."""
