"""Opens the ledger: for one writer, or for readers while no run is going."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from acquire.core.errors import AcquireError
from acquire.ledger.database import FORMAT, Ledger, RunInProgress, connect, create_tables, quoted, replacing

TO_BE_REWRITTEN = "to_be_rewritten"  # an erasure leaves this table, so that a kill cannot leave it half done


@contextmanager
def writing(path: Path) -> Iterator[Ledger]:
    """The ledger, made if it is new and migrated if it is old."""
    with locked(path), open_locked(path) as ledger:
        yield ledger


@contextmanager
def reading(path: Path) -> Iterator[Ledger]:
    """The ledger, which cannot be changed through this; an empty one if the campaign has not begun."""
    if not path.exists():
        with empty(path) as ledger:
            yield ledger
        return
    with connect(path, read_only=True) as database:
        if (ledger := Ledger(database, path)).format == FORMAT:
            yield ledger
            return
    with writing(path):
        pass
    with reading(path) as ledger:
        yield ledger


@contextmanager
def empty(path: Path) -> Iterator[Ledger]:
    """A ledger in memory, with nothing in it."""
    with duckdb.connect() as database:
        create_tables(database)
        yield Ledger(database, path)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Only one writer at a time."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=0))
        except Timeout:
            raise RunInProgress(path) from None
        try:
            yield
        except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
            raise AcquireError(
                f"{path} cannot be written, so the run has stopped: {error}\n"
                "If the disk is full, make room. All that was committed is safe, and running again resumes."
            ) from None


def is_locked(path: Path) -> bool:
    """Whether one of our own commands is writing it."""
    try:
        with locked(path):
            return False
    except RunInProgress:
        return True


@contextmanager
def open_locked(path: Path) -> Iterator[Ledger]:
    if not path.exists():
        with replacing(path) as database:
            create_tables(database)
    with connect(path, read_only=False) as database:
        if (ledger := Ledger(database, path)).format == FORMAT and not ledger.has_table(TO_BE_REWRITTEN):
            yield ledger
            return
    if ledger.format == FORMAT:
        _rewrite(path)
    else:
        from acquire.ledger.migration import migrate

        migrate(path)
    with open_locked(path) as ledger:
        yield ledger


def _rewrite(path: Path) -> None:
    """Copy the ledger into a new file, since DuckDB leaves deleted rows in the old one's free blocks."""
    with replacing(path) as database:
        name = database.execute("SELECT current_database()").fetchall()[0][0]
        database.execute(f"COPY FROM DATABASE old TO {quoted(name)}; DROP TABLE {TO_BE_REWRITTEN}")
