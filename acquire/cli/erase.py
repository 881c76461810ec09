"""`acquire erase`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from acquire.api import Campaign
from acquire.cli.options import campaign_file
from acquire.cli.output import confirmed, echo_json, json_option
from acquire.core.terminal import printable


@click.command("erase")
@campaign_file
@click.option(
    "--where", required=True, metavar="SQL", help="The records to erase, such as \"email = 'a@example.org'\"."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
def command(file: Path, where: str, yes: bool, as_json: bool) -> None:
    """Remove a person's records for good.

    They leave the ledger, kept replies, caches, training files and order folders, and are not bought again. The
    charges stay. The exit code is 3 if a vendor's files could not be reached.
    """
    from acquire.corrections.erase import what

    with redirect_stdout(sys.stderr):
        done = Campaign(file).erase(where, confirm=lambda found: confirmed(f"Erase {what(found)} for good?", yes))
    if done["erased"]:
        untouched = "Your own files, vendors' files, exports and backups are as they were."
        lines = [f"Erased {what(done)}.", *done["notes"], untouched]
    elif any(done[key] for key in ("sources", "replies", "undelivered", "unreached")):
        lines = ["Nothing was erased."]
    else:
        lines = ["No record fits that condition, so nothing was erased.", *done["notes"]]
    if as_json:
        echo_json(done)
    else:
        click.echo(printable("\n".join(lines)))
    if done["erased"] and done["unreached"]:
        sys.exit(3)
