"""`acquire bench`."""

import click

from acquire.cli import bench_planning, bench_sampling


@click.group("bench")
def command() -> None:
    """Compare strategies on built-in worlds or your own table."""


command.add_command(bench_sampling.command, "sampling")
command.add_command(bench_planning.command, "planning")
