"""The campaign file: its keys, its prices, and how it is read."""
