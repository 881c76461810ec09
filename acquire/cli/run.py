"""`acquire run`."""

import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any

import click

from acquire.api import Campaign
from acquire.cli.live import Terminal
from acquire.cli.options import campaign_file
from acquire.cli.output import echo_json, json_option
from acquire.cli.text import status_text

EXIT_CODES = {"met": 0, "short": 3, "waiting": 4}


@click.command("run")
@campaign_file
@click.option("--yes", "-y", is_flag=True, help="Approve spending up to the budget, without asking.")
@click.option("--approve", metavar="AMOUNT", help="Approve spending up to this much more, without asking.")
@click.option("--wait", is_flag=True, help="Wait for slow orders, rather than exit with code 4.")
@click.option("--pilot", is_flag=True, help="Stop once the pilots are bought and measured.")
@click.option(
    "--reopen", metavar="SOURCE", multiple=True, help="Order again from a source that was cancelled or given up."
)
@json_option
def command(file: Path, yes: bool, as_json: bool, **options: Any) -> None:
    """Show the quote, ask, and buy. Run it again to resume.

    A campaign that has finished buys nothing more until its file is edited.
    """
    status = run_on_terminal(file, yes, **options)
    echo_json(status) if as_json else click.echo(status_text(status))
    sys.exit(EXIT_CODES[status["state"]])


def run_on_terminal(file: Path, yes: bool, **options: Any) -> dict[str, Any]:
    # A user's connector may print, and standard output is for the result alone.
    with closing(Terminal(yes)) as terminal, redirect_stdout(sys.stderr):
        return dict(Campaign(file).run(yes, watcher=terminal, **options))
