"""The DuckDB file that holds all that a campaign has ordered, paid, received, measured and planned."""
