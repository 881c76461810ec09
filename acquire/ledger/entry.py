"""An order, as the ledger keeps it."""

import json
from dataclasses import dataclass, fields
from datetime import datetime
from functools import lru_cache
from typing import Any

from acquire.campaign.prices import Tariff
from acquire.core.money import from_nanos, to_nanos
from acquire.ledger.store import Ledger


@dataclass(slots=True, kw_only=True)
class Entry:
    """The columns of `orders`, in their order. Cursors and the ticket are JSON."""

    number: int
    order_id: str
    round: int
    placed_at: datetime
    source: str
    origin: str
    kind: str
    pool: str
    task: str
    group: str | None
    count: int
    state: str = "open"
    reserved: int
    delivered: int = 0
    paid: int = 0
    kept: int = 0
    surplus: int = 0
    duplicate: int = 0
    rejected: int = 0
    cursor: str
    next_cursor: str | None = None
    ticket: str | None = None
    tariff: Tariff
    bought_before: int
    resend_until: datetime | None = None  # None if it must never be sent twice
    note: str = ""

    @property
    def awaited(self) -> str:
        return f"{self.source} has delivered {self.delivered:,} of {self.count:,}" + f" ({self.note})" * bool(self.note)

    def row(self) -> tuple[Any, ...]:
        stored = {"reserved": from_nanos(self.reserved), "tariff": _tariff_text(self.tariff)}
        return tuple(stored[name] if name in stored else getattr(self, name) for name in COLUMNS)


COLUMNS = [field.name for field in fields(Entry)]


def read_entries(ledger: Ledger) -> list[Entry]:
    rows = ledger.dicts("FROM orders ORDER BY number")
    for row in rows:
        row["reserved"], row["tariff"] = to_nanos(row["reserved"]), _tariff(row["tariff"])
    return [Entry(**row) for row in rows]


@lru_cache(maxsize=4096)
def _tariff_text(tariff: Tariff) -> str:
    return json.dumps(vars(tariff))


@lru_cache(maxsize=4096)
def _tariff(text: str) -> Tariff:
    terms: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in json.loads(text).items()
    }
    return Tariff(**terms)
