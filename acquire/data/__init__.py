"""What ships with the package: the starter campaign, and the demo."""
