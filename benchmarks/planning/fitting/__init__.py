"""Fits the networks behind `auto`: `python -m acquire.benchmarks.planning.fitting --help`."""
