"""What every command shares when it prints: JSON and errors."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import click

from acquire.core.errors import AcquireError
from acquire.core.money import exact
from acquire.core.terminal import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")


def echo_json(value: Any) -> None:
    """Print strict JSON: money as exact text, and null for a number that is not finite."""
    click.echo(json.dumps(_plain(value), indent=2, default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return exact(value) if isinstance(value, Decimal) else value


def confirmed(question: str, yes: bool) -> bool:
    """For what cannot be undone."""
    if not yes and not sys.stdin.isatty():
        click.echo(printable(f"{question} Nothing was changed: with no terminal to ask on, pass --yes."), err=True)
        sys.exit(4)
    return yes or click.confirm(printable(question), err=True)


@contextmanager
def errors_as_messages(as_json: bool) -> Iterator[None]:
    """Turn an error that the user can act on into one message and its exit code."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (AcquireError, OSError) as error:
        click.echo(printable(error), err=True)
        if as_json:
            echo_json({"error": str(error)})
        sys.exit(getattr(error, "exit_code", 1))
    except Exception as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt) or "Query interrupted" in str(error):
            raise click.Abort from None  # as DuckDB reports Ctrl-C
        raise
