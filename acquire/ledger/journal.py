"""Gathers what happens, and writes it to the ledger a transaction at a time."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.core.money import from_nanos
from acquire.ledger.entry import Entry
from acquire.ledger.rows import RowWriter
from acquire.ledger.store import Ledger, now
from acquire.records.columns import RECORD

FULL_BYTES = 40 << 20
FULL_SECONDS = 1.0


@dataclass
class Page:
    """What one transaction will write."""

    first_order: int  # those before it are on disk already, and are written over
    orders: dict[int, Entry] = field(default_factory=dict)
    lines: defaultdict[str, list[Sequence[Any]]] = field(default_factory=lambda: defaultdict(list))
    deliveries: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    # Orders to one file are neighbouring rows of one table, so they are stored as one slice of it.
    slices: dict[int, tuple[pa.Table, int, list[np.ndarray]]] = field(default_factory=dict)
    size: float = 0
    opened: float = field(default_factory=time.monotonic)


class Journal:
    def __init__(self, ledger: Ledger, progress: Callable[[], list[float]], written: Callable[[], None]) -> None:
        self.ledger, self.progress, self.written = ledger, progress, written
        self.next_order = ledger.value("SELECT coalesce(max(number) + 1, 0) FROM orders")
        self.next_record = ledger.value("SELECT coalesce(max(record) + 1, 0) FROM deliveries")
        self.page, self.rows = Page(self.next_order), RowWriter(ledger)
        self.writer = ThreadPoolExecutor(1, "ledger")
        self.writing: Future[None] | None = None

    def order(self, entry: Entry) -> None:
        self.page.orders[entry.number] = entry

    def line(self, table: str, *cells: Any) -> None:
        self.page.lines[table].append(cells)

    def charge(self, source: str, order_id: str | None, reason: str, nanos: int) -> None:
        self.line("charges", now(), source, order_id, reason, from_nanos(nanos))

    def deliver(
        self, order: int, outcomes: np.ndarray, nanos: np.ndarray, table: pa.Table | None = None, start: int = 0
    ) -> None:
        """Log a query for each outcome. Their records, if any came, are the rows of `table` from `start`."""
        records = np.arange(self.next_record, self.next_record + len(outcomes))
        self.next_record += len(outcomes)
        self.page.deliveries.append((records, np.full(len(records), order, np.int32), outcomes, nanos))
        if table is not None and len(records):
            if id(table) not in self.page.slices:
                self.page.slices[id(table)] = (table, start, [])
                self.page.size += table.nbytes
            self.page.slices[id(table)][2].append(records)

    def commit(self) -> None:
        """Return once everything so far is on disk."""
        self._turn_page()
        self.wait()

    def commit_if_full(self) -> None:
        """Start writing in the background, if enough has gathered."""
        if self.page.size > FULL_BYTES or time.monotonic() - self.page.opened > FULL_SECONDS:
            self._turn_page()

    def wait(self) -> None:
        if self.writing:
            self.writing.result()

    def close(self) -> None:
        """Whatever was not committed is dropped: it may be half of something."""
        self.writer.shutdown()

    def _turn_page(self) -> None:
        self.wait()
        page, self.page = self.page, Page(self.next_order)
        if page.orders or page.lines:
            page.lines["orders"] = [entry.row() for entry in page.orders.values()]
            self.writing = self.writer.submit(self._write, page, json.dumps(self.progress()))

    def _write(self, page: Page, progress: str) -> None:
        database = self.ledger.database
        with self.ledger.transaction():
            if changed := [str(number) for number in page.orders if number < page.first_order]:
                database.execute(f"DELETE FROM orders WHERE number IN ({', '.join(changed)})")
            for name, lines in page.lines.items():
                with database.appender(name) as appender:
                    appender.append_rows(lines)
            if page.deliveries:
                columns = [np.concatenate(column) for column in zip(*page.deliveries, strict=True)]
                database.from_arrow(pa.table(columns, ["record", "order", "outcome", "nanos"])).insert_into(
                    "deliveries"
                )
            alike = defaultdict(list)
            for table, start, numbers in page.slices.values():
                records = np.concatenate(numbers)
                alike[table.schema].append(table.slice(start, len(records)).add_column(0, RECORD, [records]))
            for tables in alike.values():
                self.rows.write(pa.concat_tables(tables))
            if page.deliveries or "labels" in page.lines:
                self.ledger.rows("UPDATE progress SET have = ?", progress)
        if page.size > FULL_BYTES / 4:
            self.ledger.drop_cache()
        self.written()
