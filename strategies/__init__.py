"""Samplers, forecasters, planners and selectors: arrays in, decisions out."""
