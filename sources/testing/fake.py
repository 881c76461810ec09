"""A vendor that keeps its own books and misbehaves at seeded random, to test a buyer against."""

import json
import random
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

from acquire.core.errors import InputError
from acquire.sources.base import (
    Delivery,
    Group,
    Malformed,
    NotCharged,
    Order,
    SoldOut,
    Source,
    StillWorking,
    Unanswered,
)

_TABLES = """
CREATE TABLE IF NOT EXISTS calls (source TEXT PRIMARY KEY, calls INTEGER, next_record INTEGER);
CREATE TABLE IF NOT EXISTS charges (source TEXT, key TEXT, records INTEGER, reply TEXT, fault TEXT);
CREATE TABLE IF NOT EXISTS answers (source TEXT, record INTEGER, given INTEGER, PRIMARY KEY (source, record));
CREATE INDEX IF NOT EXISTS by_key ON charges (source, key);
"""


def read_books(path: str | Path) -> list[dict[str, Any]]:
    """Each charge, oldest first: its `source`, order `key`, the `records` billed, the `ids` sent and any `fault`."""
    if not Path(path).exists():
        return []
    with _books(Path(path)) as books:
        rows = books.execute("SELECT * FROM charges ORDER BY rowid").fetchall()
    return [
        {
            "source": source,
            "key": key,
            "records": billed,
            "ids": [row.get("id", row.get("_record")) for row in json.loads(reply)],
            "fault": fault,
        }
        for source, key, billed, reply, fault in rows
    ]


class FakeVendor(Source):
    """Sells records of `id`, `group`, `x` and `y`, or answers. Each fault's setting is its chance on one call.

    It bills for the records that it sends, up to the number ordered. The charge is in `books`, an SQLite file that
    vendors may share, before the reply leaves, so the books are right whenever the buyer is killed.
    """

    key_lifetime = None

    def __init__(
        self,
        books: str = "books.sqlite",
        groups: dict[str, float] | None = None,  # the share of each value of the column "group"
        stock: int | None = None,
        idempotent: bool = False,
        slow: bool = False,  # half of an order is there at the first poll, and the rest at the second
        targeted: bool = False,
        tells_shares: bool = False,
        latency: float = 0,  # seconds for each call, half before the charge and half after
        rate_limits: float = 0,  # a 429, not charged
        timeouts: float = 0,  # no reply; half of these were charged
        errors: float = 0,  # a 500 after charging
        malformed: float = 0,  # a reply cut short, after charging
        repeats: float = 0,  # some of the records were sold before
        short_pages: float = 0,
        surplus: float = 0,  # more records than were ordered
        seed: int = 0,
        outages: float = 0,  # a 503 that says when to call again; it is not charged, but the buyer cannot know that
        still_working: float = 0,  # a 409 after charging
        takes_lines: bool = False,
        workers: int = 5,  # who answer about a record in turn, each once
        accuracy: float = 1,  # the chance that an answer is right
        truth: str | None = None,  # the column with the right label; without one, it is 1 where `x` is above 0
    ) -> None:
        self.books, self.groups, self.stock = books, groups or {"a": 0.5, "b": 0.5}, stock
        self.idempotent, self.slow, self.targeted, self.tells_shares = idempotent, slow, targeted, tells_shares
        self.latency, self.seed, self.takes_lines = latency, seed, takes_lines
        self.workers, self.accuracy, self.truth = workers, accuracy, truth
        self.failures = {"429": rate_limits, "timeout": timeouts, "500": errors, "malformed": malformed}
        self.failures |= {"503": outages, "409": still_working}
        self.repeats, self.short_pages, self.surplus = repeats, short_pages, surplus
        if min(self.failures.values()) < 0 or sum(self.failures.values()) > 1:
            raise InputError("The chances of failures, such as rate_limits and timeouts, must add up to at most 1.")

    def fetch(self, order: Order) -> Delivery:
        time.sleep(self.latency / 2)
        with _books(self.context.folder / self.books) as books:
            fault, records = self._serve(books, order)
        time.sleep(self.latency / 2)
        if fault == "429":
            raise NotCharged("429 Too Many Requests", retry_after=0.01)
        if fault == "timeout":
            raise TimeoutError("no reply in time")
        if fault == "500":
            raise RuntimeError("500 Internal Server Error")
        if fault == "503":
            raise Unanswered("503 Service Unavailable", retry_after=0.01)
        if fault == "409":
            raise StillWorking("409 Conflict: still processing", retry_after=0.01)
        if fault == "malformed":
            raise Malformed("the reply is not JSON", json.dumps(records)[:-2])
        if not records and order.records is None:
            raise SoldOut
        return Delivery(records)

    def submit(self, order: Order) -> str:
        self.fetch(order)
        return order.key

    def poll(self, order: Order, ticket: str) -> Delivery:
        with _books(self.context.folder / self.books) as books:
            records = self._sent(books, ticket) or []
            polls, _ = _count_call(books, f"{self.context.name} poll {ticket}")
        return Delivery(records if polls else records[: len(records) // 2], done=polls > 0)

    def shares(self, groups: Sequence[Group]) -> list[float] | None:
        if not self.tells_shares:
            return None
        total = sum(self.groups.values())
        return [self.groups.get(value, 0) / total if (value := _value(group)) else float("nan") for group in groups]

    def can_target(self, group: Group) -> bool:
        return self.targeted and self.groups.get(_value(group), 0) > 0

    def _serve(self, books: sqlite3.Connection, order: Order) -> tuple[str | None, list[dict[str, Any]]]:
        name = self.context.name
        call, start = _count_call(books, name)
        luck = random.Random(f"{self.seed} {self.context.seed} {name} {call}")
        chances = [*self.failures.values(), max(0, 1 - sum(self.failures.values()))]
        fault = luck.choices([*self.failures, None], chances)[0]
        if fault in ("429", "503") or (fault == "timeout" and luck.random() < 0.5):
            return fault, []
        if self.idempotent and (records := self._sent(books, order.key)):
            return fault, records
        count = order.count
        if luck.random() < self.short_pages:
            count = luck.randint(1, count)
        elif luck.random() < self.surplus:
            count += luck.randint(1, count)
        if order.records is not None:
            records = self._answers(books, order.records[:count])
        else:
            records = self._records(books, order, count, start, luck)
        if records:
            charge = (name, order.key, min(len(records), order.count), json.dumps(records), fault)
            books.execute("INSERT INTO charges VALUES (?, ?, ?, ?, ?)", charge)
        return fault, records

    def _records(
        self, books: sqlite3.Connection, order: Order, count: int, start: int, luck: random.Random
    ) -> list[dict[str, Any]]:
        if self.stock is not None:
            count = min(count, self.stock - start)
        if count <= 0:
            return []
        old = luck.sample(range(start), min(start, (count + 1) // 2)) if luck.random() < self.repeats else []
        if order.group or order.lines:
            old = []
        new = range(start, start + count - len(old))
        books.execute("UPDATE calls SET next_record = ? WHERE source = ?", (new.stop, self.context.name))
        of_lines: list[Group | None] = [group for group, wanted in order.lines or () for _ in range(wanted)]
        groups = cycle(of_lines or [order.group])
        return [self._record(number, group) for number, group in zip((*old, *new), groups, strict=False)]

    def _answers(self, books: sqlite3.Connection, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        count = "INSERT INTO answers VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET given = given + 1 RETURNING given"
        answers = []
        for record in records:
            number = record["_record"]
            ((given,),) = books.execute(count, (self.context.name, number)).fetchall()
            if given <= self.workers:
                worker = f"worker {(number + given) % self.workers}"
                answers.append({"_record": number, "label": self._label(record, worker), "worker": worker})
        return answers

    def _label(self, record: dict[str, Any], worker: str) -> str:
        right = str(record[self.truth] if self.truth else int(float(record["x"]) > 0))
        wrong = [name for name in self.context.classes or ("0", "1") if name != right]
        luck = random.Random(f"{self.seed} {self.context.name} {record['_record']} {worker}")
        return right if luck.random() < self.accuracy else luck.choice(wrong)

    def _sent(self, books: sqlite3.Connection, key: str) -> list[dict[str, Any]] | None:
        query = "SELECT reply FROM charges WHERE source = ? AND key = ?"
        row = books.execute(query, (self.context.name, key)).fetchone()
        return json.loads(row[0]) if row else None

    def _record(self, number: int, wanted: Group | None) -> dict[str, Any]:
        value = _value(wanted) if wanted else ""
        identity = f"{self.context.name}-{number}{'t' if value else ''}"
        luck = random.Random(f"{self.seed} {identity}")
        group = value or luck.choices(list(self.groups), list(self.groups.values()))[0]
        x = round(luck.gauss(0, 1), 4)
        return {"id": identity, "group": group, "x": x, "y": int(x + luck.gauss(0, 0.5) > 0)}


def _value(group: Group) -> str:
    """The value of "group" that is asked for, if nothing else is."""
    return str(group.values["group"]) if set(group.values) == {"group"} and not group.where else ""


def _count_call(books: sqlite3.Connection, source: str) -> tuple[int, int]:
    """How many calls came before this one, and the next record's number."""
    count = "INSERT INTO calls VALUES (?, 1, 0) ON CONFLICT DO UPDATE SET calls = calls + 1"
    return books.execute(f"{count} RETURNING calls - 1, next_record", (source,)).fetchall()[0]


@contextmanager
def _books(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as books:
        # The books must outlive the process, not the machine.
        books.executescript(f"PRAGMA synchronous = OFF; BEGIN IMMEDIATE; {_TABLES}")
        yield books
        books.execute("COMMIT")
