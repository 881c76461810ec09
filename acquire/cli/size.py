"""`acquire size`: converts between the units of data."""

import click

from acquire.cli.output import echo_json, json_option
from acquire.core import units
from acquire.core.unit_tables import LANGUAGES, TASKS


@click.command("size")
@click.argument("amount", nargs=-1, required=True)
@click.option("--to", metavar="UNIT", help="Such as words, tokens, hours or GB. By default, the task's unit.")
@click.option("--task", metavar="TASK", help=f"One of {', '.join(TASKS)}. A gigabyte is text unless it is speech.")
@click.option("--language", metavar="CODE", default="en", show_default=True, help=f"One of {', '.join(LANGUAGES)}.")
@json_option
def command(amount: tuple[str, ...], to: str | None, task: str | None, language: str, as_json: bool) -> None:
    """Convert AMOUNT, such as "40 GB" or "499B tokens", to another unit, and show what that assumes."""
    conversion = units.convert(" ".join(amount), to, task=task, language=language)
    value = conversion.value
    if as_json:
        number = int(value) if value == int(value) else float(value)
        echo_json({"value": number, "unit": conversion.unit, "assumptions": conversion.assumptions})
    elif conversion.assumptions:
        click.echo(f"About {units.show(value, conversion.unit)}.")
        for assumption in conversion.assumptions:
            click.echo(f"Assumes that {assumption}.")
    else:
        click.echo(f"{value:,.0f} {conversion.unit}." if value >= 1000 else f"{units.show(value, conversion.unit)}.")
