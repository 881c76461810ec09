"""Timings beside a stated baseline. Run one as `python -m acquire.benchmarks.speed.NAME`."""
