"""`acquire demo`."""

from pathlib import Path

import click

from acquire.cli.output import echo_json, json_option
from acquire.cli.run import run_on_terminal
from acquire.cli.text import status_text

TITLES = {
    "counts": "Counts: flights to each of 12 states, from airlines at different prices",
    "score": "A score: a digit reader, from dear clean labels and cheap noisy ones",
    "labels": "Labels: 98% of 1,797 digits right, from a machine, a crowd and an expert",
}


@click.command("demo")
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path), default="demo")
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Write an example on real data, run it and show the result.

    There are three campaigns: for counts, a score and labels. Their vendors are files or simulated, so no money moves.
    """
    from acquire.data.demo import write_demo

    results = {}
    for name, file in write_demo(folder).items():
        click.secho(f"{TITLES[name]} ({file})\n", bold=True, err=True)
        results[name] = run_on_terminal(file, yes=True)
        if not as_json:
            click.echo(status_text(results[name]) + "\n")
    echo_json(results) if as_json else click.echo(f"Next: acquire report {file}, or edit a campaign and run it again.")
