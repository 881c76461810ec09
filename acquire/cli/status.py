"""`acquire status`."""

from pathlib import Path

import click

from acquire.api import Campaign
from acquire.cli.options import campaign_file
from acquire.cli.output import echo_json, json_option
from acquire.cli.text import status_text


@click.command("status")
@campaign_file
@json_option
def command(file: Path, as_json: bool) -> None:
    """Show progress and spend, also during a run."""
    status = Campaign(file).status()
    echo_json(status) if as_json else click.echo(status_text(dict(status)))
