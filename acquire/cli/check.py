"""`acquire check`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from acquire.api import Campaign
from acquire.cli.options import campaign_file
from acquire.cli.output import echo_json, json_option
from acquire.core.terminal import counted, printable


@click.command("check")
@campaign_file
@json_option
def command(file: Path, as_json: bool) -> None:
    """Validate a campaign and its sources, spending nothing.

    It also lists the values in each file that fit no group, which a source's `values` can map.
    """
    from acquire.records.spelling import describe_values

    with redirect_stdout(sys.stderr):
        found = Campaign(file).check()
    counts = [(len(found["sources"]), "source"), (found["groups"], "group"), (len(found["pools"]), "pool")]
    counts.append((len(found["labellers"]), "labeller"))
    lines = [found["reason"] or f"{file} is valid: {', '.join(counted(*count) for count in counts if count[0])}."]
    for odd in found["unfitting"]:
        lines.append(
            f"In {odd['source']}, these values of {odd['column']} fit no group: {describe_values(odd['values'])}."
        )
    lines += [*found["notes"], *(f"Assumed: {assumption}" for assumption in found["assumptions"])]
    echo_json(found) if as_json else click.echo(printable("\n".join(lines)))
    sys.exit(0 if found["ok"] else 3)
