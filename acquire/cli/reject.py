"""`acquire reject`."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from acquire.api import Campaign
from acquire.cli.options import campaign_file
from acquire.cli.output import confirmed, echo_json, json_option
from acquire.core.errors import listed
from acquire.core.terminal import counted, printable
from acquire.reports.words import Amounts


@click.command("reject")
@campaign_file
@click.option("--order", metavar="KEY", help="The records of the order with this key.")
@click.option("--where", metavar="SQL", help='The records, or with --from the file\'s rows, that fit, as "snr < 15".')
@click.option("--from", "review", metavar="FILE", help="The records that a reviewer's table lists by id or _record.")
@click.option("--reason", metavar="TEXT", help="Why, for each record that has no `reason` in the reviewer's table.")
@click.option("--undo", is_flag=True, help="Accept these records again.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
def command(file: Path, undo: bool, yes: bool, as_json: bool, **which: Any) -> None:
    """Reject records that were delivered.

    They no longer count or are exported, and are owed back where their source refunds. `acquire run` buys the gap.
    """
    question, past = ("Accept {} again?", "Accepted {} again.") if undo else ("Reject {}?", "Rejected {}.")
    done = Campaign(file).reject(
        **which, undo=undo, confirm=lambda found: confirmed(question.format(_what(found)), yes)
    )
    lines = [past.format(_what(done))]
    if not done["changed"]:
        state = "rejected" if undo else "accepted"
        lines = ["Nothing was changed." if done["records"] else f"No {state} record fits, so nothing was changed."]
    elif refund := Decimal(done["refund"]):
        money = Amounts(done).exactly(str(abs(refund)))
        lines.append(f"{money} is owed back." if refund > 0 else f"{money} is no longer owed back.")
    echo_json(done) if as_json else click.echo(printable("\n".join(lines)))


def _what(found: dict[str, Any]) -> str:
    return f"{counted(found['records'], 'record')} from {listed(list(found['sources']))}"
