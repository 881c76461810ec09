"""Runs a campaign: measure, forecast, plan, source, receive."""
