"""Toward a score: training on subsets, pilots, and planning each round."""
