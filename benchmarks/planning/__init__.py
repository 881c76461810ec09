"""Planners and forecasters compared on measured curves, on simulated ones, and in campaigns that train models."""
