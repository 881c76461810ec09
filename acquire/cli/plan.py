"""`acquire plan`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from acquire.api import Campaign
from acquire.cli.options import campaign_file
from acquire.cli.output import echo_json, json_option
from acquire.cli.text import quote_text


@click.command("plan")
@campaign_file
@json_option
def command(file: Path, as_json: bool) -> None:
    """Show what would be bought, the likely cost and the chance.

    It spends nothing. For a score goal it trains on subsets where that is free, and keeps the scores for the run.
    """
    with redirect_stdout(sys.stderr):
        quote = Campaign(file).plan()
    echo_json(quote) if as_json else click.echo(quote_text(quote))
