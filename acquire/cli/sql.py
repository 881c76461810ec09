"""`acquire sql`."""

from decimal import Decimal
from pathlib import Path

import click

from acquire.api import Campaign
from acquire.cli.options import campaign_file
from acquire.cli.output import echo_json, json_option
from acquire.core.money import exact
from acquire.core.terminal import table


@click.command("sql")
@campaign_file
@click.option("--query", "-q", required=True, help='One DuckDB SELECT, such as "FROM charges".')
@json_option
def command(file: Path, query: str, as_json: bool) -> None:
    """Read the ledger.

    Start from `charges`, `queries`, `records`, `orders` or `scores`. Nothing can be changed this way.
    """
    names, rows = Campaign(file).query(query)
    if as_json:
        echo_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        cells = [
            ["" if cell is None else exact(cell) if isinstance(cell, Decimal) else cell for cell in row] for row in rows
        ]
        click.echo(table(names, cells, left=len(names)))
