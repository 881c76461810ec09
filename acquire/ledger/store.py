"""Opens the ledger: for one writer, or for readers while no run is going."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb

from acquire.core.errors import AcquireError, InputError

FORMAT = 1
KEPT, SURPLUS, DUPLICATE, REJECTED, IN_DOUBT = range(5)
OUTCOMES = ("kept", "surplus", "duplicate", "rejected", "in_doubt")
_BROKEN = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)


class RunInProgress(AcquireError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"A run is in progress on {path.name}. Wait for it to end; `acquire status` shows how far it is."
        )


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Ledger:
    def __init__(self, database: duckdb.DuckDBPyConnection, path: Path) -> None:
        self.database, self.path = database, path
        try:
            ((found, self.campaign),) = self.rows("SELECT format, campaign FROM meta")
        except (duckdb.Error, ValueError):
            raise InputError(f"{path} is a database, but not a ledger. Move it, or rename the campaign file.") from None
        if found > FORMAT:
            raise InputError(f"{path} has format {found}, and this release reads up to {FORMAT}. Upgrade acquire.")

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        return self.database.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first cell, or None."""
        return next((row[0] for row in self.rows(sql, *parameters)), None)

    def dicts(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        rows = self.rows(sql, *parameters)
        names = [column[0] for column in self.database.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def insert(self, table: str, *rows: Sequence[Any], replace: bool = False) -> None:
        row = f"({', '.join('?' * len(rows[0]))})"
        verb = "INSERT OR REPLACE" if replace else "INSERT"
        self.rows(f"{verb} INTO {table} VALUES {', '.join([row] * len(rows))}", *(cell for row in rows for cell in row))

    def drop_cache(self) -> None:
        """DuckDB would keep in memory all that it has written. Lowering its limit for a moment makes it let go."""
        limit = self.value("SELECT current_setting('memory_limit')")
        with suppress(duckdb.OutOfMemoryException):
            self.database.execute("SET memory_limit = '32MB'")
        self.database.execute("SET memory_limit = ?", [limit])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.database.begin()
        try:
            yield
        except BaseException:
            self.database.rollback()
            raise
        self.database.commit()


@contextmanager
def writing(path: Path) -> Iterator[Ledger]:
    """The ledger, made if it is new. Only one writer can have it."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=0))
        except Timeout:
            raise RunInProgress(path) from None
        try:
            if not path.exists():
                _create(path)
            yield Ledger(stack.enter_context(_connect(path, read_only=False, patience=10)), path)
        except _BROKEN as error:
            raise AcquireError(
                f"{path} cannot be written, so the run has stopped: {error}\n"
                "If the disk is full, make room. All that was committed is safe, and running again resumes."
            ) from None


@contextmanager
def reading(path: Path) -> Iterator[Ledger]:
    """The ledger, which cannot be changed through this; an empty one if the campaign has not begun."""
    with _connect(path, read_only=True, patience=0) if path.exists() else _with_schema(":memory:") as database:
        yield Ledger(database, path)


def _connect(path: Path, read_only: bool, patience: float) -> duckdb.DuckDBPyConnection:
    """A writer has patience, since a reader holds the file for a moment."""
    deadline = time.monotonic() + patience
    while True:
        try:
            database = duckdb.connect(str(path), read_only=read_only)
        except duckdb.Error as error:
            if "lock on file" not in str(error) and not isinstance(
                error, duckdb.ConnectionException | duckdb.ResourceInUseException
            ):
                raise AcquireError(f"{path} cannot be opened: {error}") from None
            if read_only:
                raise RunInProgress(path) from None
            if time.monotonic() > deadline:
                raise AcquireError(f"Another program has {path} open. Close it there, and try again.") from None
            time.sleep(0.05)
        else:
            database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
            if not read_only:  # merging row groups at each checkpoint would write every record twice
                database.execute("SET max_vacuum_tasks = 0")
            return database


def _create(path: Path) -> None:
    # Made under another name, so that a kill cannot leave half a ledger.
    draft = path.with_suffix(".new.duckdb")
    for leftover in (draft, Path(f"{draft}.wal"), Path(f"{path}.wal")):
        leftover.unlink(missing_ok=True)
    with _with_schema(str(draft)) as database:
        database.execute("CHECKPOINT")
    draft.rename(path)


def _with_schema(place: str) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(place)
    schema = files("acquire.ledger").joinpath("schema.sql").read_text()
    database.execute(f"BEGIN; {schema}; INSERT INTO meta VALUES ({FORMAT}, '{uuid.uuid4().hex}'); COMMIT")
    return database
