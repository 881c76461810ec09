"""Opens another campaign's ledger, of any format, and leaves it as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from acquire.core.errors import InputError
from acquire.ledger.database import FORMAT, Ledger, RunInProgress, connect, literal
from acquire.ledger.migration import copy_old


@contextmanager
def as_it_is(path: Path) -> Iterator[Ledger]:
    """In whatever format it has. Each has the tables `meta` and `versions`, and the view `orders`."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    try:
        database = connect(path, read_only=True)
    except RunInProgress:
        raise InputError(f"{path} is in use. Wait until its run has ended, or close the program that has it.") from None
    with database:
        yield Ledger(database, path)


@contextmanager
def in_todays_format(path: Path) -> Iterator[Ledger]:
    with as_it_is(path) as ledger:
        if ledger.format == FORMAT:
            yield ledger
            return
    with duckdb.connect() as database:
        database.execute(f"SET GLOBAL TimeZone = 'UTC'; ATTACH {literal(str(path))} AS old (READ_ONLY)")
        copy_old(database, path)
        yield Ledger(database, path)
