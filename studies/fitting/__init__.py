"""Fits the networks behind `auto`: `python -m studies.fitting --help`."""
