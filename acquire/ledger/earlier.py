"""Opens another campaign's ledger, of any format, and leaves it as it is."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import duckdb

from acquire.core.errors import AcquireError, InputError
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


def has_erasures_to_follow(path: Path) -> bool:
    """Whether a campaign that this ledger goes on from has erased people since it began, or last erased any itself."""
    with suppress(AcquireError), as_it_is(path) as ledger:  # whatever opens it next says what is wrong
        if ledger.format < FORMAT:
            return False
        versions = ledger.rows("SELECT terms ->> 'after', saved_at FROM versions ORDER BY version")
        if not versions or not (places := versions[-1][0]):
            return False
        began = versions[0][1] if versions[0][0] == places else datetime.min
        since = ledger.value("SELECT max(happened_at) FROM events WHERE event = 'erased'") or began
        for place in json.loads(places):
            with as_it_is(path.parent / place) as earlier:
                if earlier.format == FORMAT and earlier.value("SELECT true FROM erased WHERE erased_at > ?", since):
                    return True
    return False
