"""Timings beside a stated baseline. Run one as `python -m studies.speed.NAME`."""
