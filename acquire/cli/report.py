"""`acquire report`."""

from pathlib import Path

import click

from acquire.api import Campaign
from acquire.cli.options import campaign_file
from acquire.cli.output import echo_json, json_option


@click.command("report")
@campaign_file
@click.option(
    "--out", default="report.html", show_default=True, type=click.Path(path_type=Path), help="The page to write."
)
@json_option
def command(file: Path, out: Path, as_json: bool) -> None:
    """Write one self-contained HTML page.

    Before the first run, it is a quote to sign.
    """
    Campaign(file).report(out)
    echo_json({"path": str(out)}) if as_json else click.echo(f"Wrote {out}.")
