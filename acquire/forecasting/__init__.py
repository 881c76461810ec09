"""Forecasts and plans from a table of sizes and scores that were measured elsewhere."""
