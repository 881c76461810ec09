"""Trains the user's model on subsets of the records, and scores it."""
