"""Timings, the kill test, and the scripts that tune and fit the strategies. Run one as `python -m studies.NAME`."""
