"""`acquire plan`."""

import sys
import tomllib
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any

import click

from acquire.api import Campaign
from acquire.cli.live import Terminal
from acquire.cli.options import campaign_file
from acquire.cli.output import echo_json, json_option
from acquire.cli.text import quote_text
from acquire.core.errors import InputError


@click.command("plan")
@campaign_file
@click.option("--without", metavar="SOURCE", multiple=True, help="What if nothing more were bought from this source?")
@click.option(
    "--set",
    "changes",
    metavar="KEY=VALUE",
    multiple=True,
    help="What if a key were otherwise, as in sources.acme.price=0.1?",
)
@json_option
def command(file: Path, without: tuple[str, ...], changes: tuple[str, ...], as_json: bool) -> None:
    """Show what would be bought, the likely cost and the chance.

    It spends nothing, and exits with code 3 if it expects to stop short. For a score goal it trains on subsets where
    that is free, and keeps the scores for the run. A what-if changes nothing.
    """
    with closing(Terminal(yes=False)) as terminal, redirect_stdout(sys.stderr):
        quote = Campaign(file).plan(without=without, set=dict(map(_change, changes)), watcher=terminal)
    echo_json(quote) if as_json else click.echo(quote_text(dict(quote)))
    sys.exit(3 if quote["short"] else 0)


def _change(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'--set "{text}" needs a key and a value, as in --set budget=500.')
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:  # a shell has taken its quotes
        return key.strip(), value.strip()
