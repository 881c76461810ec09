"""The life of an order in money: reserved, then delivered, refused or in doubt. The budget is enforced here."""

import json
import uuid
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from acquire.campaign.prices import Tariff
from acquire.core.errors import AcquireError
from acquire.engine.orders.vendor import Offer
from acquire.engine.state import State
from acquire.ledger.entry import Entry
from acquire.ledger.journal import Journal
from acquire.ledger.store import IN_DOUBT, OUTCOMES, now
from acquire.records.intake import Batch

KEY_MARGIN = 0.9  # of the time for which a vendor remembers keys, since its clock is not ours


class Books:
    def __init__(self, state: State, journal: Journal) -> None:
        self.state, self.journal = state, journal

    def reserve(self, offer: Offer, count: int, tariff: Tariff, worst_case: int) -> Entry:
        state, vendor, origin = self.state, offer.vendor, offer.vendor.origin
        if worst_case > min(state.left, max(vendor.allowance, 0)):
            raise AcquireError(f"An order to {vendor.name} would pass the budget, so it was not placed.")
        entry = Entry(
            number=self.journal.next_order,
            order_id=uuid.uuid4().hex,
            round=state.round,
            placed_at=now(),
            source=vendor.name,
            origin=origin.name,
            kind=origin.kind,
            pool=origin.pool,
            task=vendor.task,
            group=offer.group_name,
            count=count,
            reserved=0,
            cursor=offer.cursor,
            tariff=tariff,
            bought_before=vendor.bought,
        )
        if vendor.line and vendor.line.source.idempotent:
            lifetime = vendor.line.source.key_lifetime
            entry.resend_until = (
                datetime(9999, 1, 1) if lifetime is None else now() + timedelta(seconds=lifetime * KEY_MARGIN)
            )
        self.journal.next_order += 1
        state.open[entry.number] = entry
        self._hold(entry, worst_case)
        return entry

    def pay(self, entry: Entry, count: int, sizes: np.ndarray | None) -> np.ndarray:
        """Charge for what has arrived, but never for more than was ordered. Returns each record's price."""
        paid = min(count, entry.count - entry.paid)
        costs = np.zeros(count, np.int64)
        costs[:paid] = entry.tariff.costs(
            entry.bought_before + entry.paid, paid, None if sizes is None else sizes[:paid]
        )
        self._start(entry)
        if not entry.delivered:  # a slow order may come in several parts
            self._charge(entry, "fee", entry.tariff.fee)
        self._charge(entry, "labels" if entry.task == "labels" else "records", int(costs.sum()))
        entry.delivered += count
        self._bought(entry, paid)
        return costs

    def log(self, entry: Entry, batch: Batch, outcomes: np.ndarray, costs: np.ndarray) -> None:
        counts = np.bincount(outcomes, minlength=4).tolist()
        for outcome, (name, count) in enumerate(zip(OUTCOMES, counts, strict=False)):
            setattr(entry, name, getattr(entry, name) + count)
            if count and name in entry.tariff.refunds:
                self.charge(entry.source, entry.order_id, "refund", -int(costs[outcomes == outcome].sum()))
        self.journal.deliver(entry.number, outcomes, costs, batch.table, batch.start)

    def meter(self, entry: Entry, nanos: int) -> bool:
        """Charge what the vendor's meter says, up to what was reserved. False if it said more."""
        within = 0 <= nanos <= entry.reserved
        self._charge(entry, "metered", nanos if within else entry.reserved)
        return within

    def doubt(self, entry: Entry, note: str) -> None:
        """Book what is still reserved as spent, for good."""
        count = entry.count - entry.paid
        self._start(entry)
        self._charge(entry, "in_doubt", entry.reserved, even_if_nothing=True)
        if entry.task != "labels":
            costs = entry.tariff.costs(entry.bought_before + entry.paid, count)
            self.journal.deliver(entry.number, np.full(count, IN_DOUBT, np.int8), costs)
        self._bought(entry, count)
        self.close(entry, "in_doubt", note)

    def close(self, entry: Entry, outcome: str, note: str = "") -> None:
        entry.state, entry.note = outcome, self.state.redact(note)
        self._hold(entry, -entry.reserved)
        del self.state.open[entry.number]

    def charge(self, source: str, order_id: str | None, reason: str, nanos: int) -> None:
        self.state.spent += nanos
        self._owe(source, nanos)
        self.journal.charge(source, order_id, reason, nanos)

    def keep_reply(self, entry: Entry, raw: Any) -> None:
        if hasattr(raw, "iloc"):
            raw = raw.to_dict("records")
        elif hasattr(raw, "to_pylist"):
            raw = raw.to_pylist()
        if not isinstance(raw, bytes | str):
            try:
                raw = json.dumps(raw, default=repr)
            except (TypeError, ValueError):
                raw = repr(raw)
        text = (raw if isinstance(raw, bytes) else raw.encode(errors="backslashreplace")).decode(
            errors="surrogateescape"
        )
        self.journal.line("replies", entry.order_id, self.state.redact(text).encode(errors="surrogateescape"))

    def _start(self, entry: Entry) -> None:
        if not entry.delivered:
            self._charge(entry, "setup", entry.tariff.setup)
        if vendor := self.state.vendor(entry.source):
            vendor.started = True

    def _charge(self, entry: Entry, reason: str, nanos: int, even_if_nothing: bool = False) -> None:
        if nanos or even_if_nothing:
            self._hold(entry, -nanos)
            self.charge(entry.source, entry.order_id, reason, nanos)

    def _hold(self, entry: Entry, nanos: int) -> None:
        entry.reserved += nanos
        self.state.committed += nanos
        self._owe(entry.source, nanos)
        self.journal.order(entry)

    def _owe(self, source: str, nanos: int) -> None:
        if vendor := self.state.vendor(source):
            vendor.owed += nanos

    def _bought(self, entry: Entry, count: int) -> None:
        entry.paid += count
        if vendor := self.state.vendor(entry.source):
            vendor.bought += count
        self.journal.order(entry)
