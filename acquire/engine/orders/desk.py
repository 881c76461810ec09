"""Sends orders, and settles each by its reply. An order is on disk before any vendor sees it."""

import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.campaign.prices import Tariff
from acquire.core import secrets, values
from acquire.core.errors import InputError
from acquire.core.money import to_nanos
from acquire.engine.orders.books import Books
from acquire.engine.orders.line import Reply
from acquire.engine.orders.receiver import Labels, Receiver
from acquire.engine.orders.standing import Standing
from acquire.engine.orders.vendor import Offer, Vendor, most_within
from acquire.engine.state import State
from acquire.engine.stored import Stored
from acquire.ledger.entry import Entry
from acquire.ledger.journal import Journal
from acquire.ledger.store import DUPLICATE, now
from acquire.records.columns import RECORD, RESERVED
from acquire.records.intake import Batch
from acquire.sources.base import Delivery, Order


@dataclass(frozen=True)
class Receipt:
    offer: Offer
    queries: int
    hits: np.ndarray
    duplicates: int = 0


class Desk:
    def __init__(
        self, state: State, journal: Journal, clear: Callable[[int], None], say: Callable[[str], None]
    ) -> None:
        """`clear` is told the worst case of orders before they are placed, and raises to hold them back."""
        self.state, self.journal, self.clear = state, journal, clear
        self.books, self.receiver = Books(state, journal), Receiver(state, journal)
        self.standing = Standing(state, journal, say)
        self.stop = threading.Event()

    def order(self, wanted: Sequence[tuple[Offer, int]], records: pa.Table | None = None) -> list[Receipt]:
        """Order at the same time as much of each as may be afforded. With `records`, order their labels."""
        entries = self.place(wanted, records)
        receipts = []
        for offer, entry in entries:
            if shelf := offer.vendor.shelf:  # reading a file costs nothing until it is booked, so both are one commit
                batch = shelf.take(offer.received, entry.count)
                receipts.append(self._accept(offer, entry, batch, Delivery([])))
                self.journal.commit_if_full()
        receipts += self._send([(offer, entry) for offer, entry in entries if offer.vendor.line], again=False)
        try:
            self.receiver.check_numbering()
        except InputError as error:  # kept, so that running again without an edit does not buy more to find it out
            self.journal.line("events", now(), self.state.version, "", None, "refusal", str(error))
            self.journal.commit()
            raise
        return receipts

    def place(self, wanted: Sequence[tuple[Offer, int]], records: pa.Table | None = None) -> list[tuple[Offer, Entry]]:
        """Reserve an order to each vendor: one at a time, so that its tier and cursor are sure."""
        state, left = self.state, self.state.left
        chosen: dict[Vendor, tuple[Offer, int, Tariff, int]] = {}
        for offer, count in wanted:
            vendor = offer.vendor
            if vendor in chosen:
                continue
            tariff, price = self._pricing(offer, records)
            most = max(offer.largest_order(state.spec.budget) >> vendor.failures, vendor.terms.min_order)
            count = int(min(count, vendor.supply, most))
            count = most_within(min(left, max(vendor.allowance, 0)), count, price) if count else 0
            if count and count >= min(vendor.terms.min_order, vendor.supply):
                chosen[vendor] = (offer, count, tariff, price(count))
                left -= chosen[vendor][3]
        self.clear(state.left - left)
        entries = [(terms[0], self.books.reserve(*terms)) for terms in chosen.values()]
        for _, entry in entries:
            for record in records[RECORD][: entry.count].to_pylist() if records is not None else ():
                self.journal.line("label_requests", record, entry.number)
        return entries

    def resume(self) -> list[Receipt]:
        """Poll the slow orders, and settle those that an earlier run left unanswered."""
        pending = []
        for entry in list(self.state.open.values()):
            offer = self.state.by_name.get((entry.source, entry.group))
            line = offer and offer.vendor.line
            can_resend = line and line.source.idempotent and entry.resend_until and entry.resend_until > now()
            if offer and line and (line.source.slow if entry.ticket else can_resend):
                pending.append((offer, entry))
            elif offer and not line:  # read or labelled here, so nothing was sent
                self.books.close(entry, "refused", "The run was cut off.")
            else:
                self.books.doubt(entry, "The run was cut off, or the source removed, before the reply came.")
                self.standing.doubted(entry)
        return self._send(pending, again=True)

    def settle(self, offer: Offer, entry: Entry, reply: Reply, made_by: str | None = None) -> Receipt:
        books, nothing = self.books, Receipt(offer, 0, np.zeros(len(self.state.tally.names), np.int64))
        if reply.outcome == "answered" and offer.vendor.slow and entry.ticket is None:
            entry.ticket = self._dump(reply.answer)
            self.journal.order(entry)
            return nothing
        if reply.outcome == "answered":
            try:
                arrived = self._read(offer, entry, reply.answer)
            except Exception as error:  # whatever a vendor sends, what was paid for is kept
                raw = reply.answer.raw or reply.answer.records
                reply = Reply("unknown", note=f"The reply could not be read: {error}", raws=(*reply.raws, raw))
            else:
                return self._accept(offer, entry, arrived, reply.answer, made_by)
        if entry.ticket is not None or reply.outcome == "cut_off":  # it stays open, and is asked about again
            entry.note = self.state.redact(reply.note)
            self.journal.order(entry)
            return nothing
        for raw in reply.raws:
            books.keep_reply(entry, raw)
        if reply.outcome == "unknown":
            books.doubt(entry, reply.note)
            self.standing.doubted(entry)
        else:
            books.close(entry, "refused", reply.note)
        self.standing.failed(offer, reply.outcome == "sold_out", entry.note)
        return nothing

    def _send(self, entries: list[tuple[Offer, Entry]], again: bool) -> list[Receipt]:
        if not entries:
            return []
        self.journal.commit()
        calls: dict[Future[Reply], tuple[Offer, Entry]] = {}
        for offer, entry in entries:
            line, order = offer.vendor.line, self._order(offer, entry)
            assert line
            call = (
                line.poll(order, self._load(entry.ticket))
                if entry.ticket
                else line.send(order, entry.resend_until, again, self.stop)
            )
            calls[call] = offer, entry
        receipts = []
        while calls:
            next(as_completed(calls))
            for call in [call for call in calls if call.done()]:
                receipts.append(self.settle(*calls.pop(call), call.result()))
            self.journal.commit()
        return receipts

    def _read(self, offer: Offer, entry: Entry, delivery: Delivery) -> Batch | Labels:
        self._dump(delivery.cursor), to_nanos(Decimal(str(delivery.cost or 0)))  # so that a bad one fails here
        table = values.to_table(delivery.records)
        if entry.task == "labels":
            return self.receiver.read_labels(table, entry)
        return self.receiver.read_records(table.slice(entry.delivered), offer.vendor.origin)

    def _accept(
        self, offer: Offer, entry: Entry, arrived: Batch | Labels, delivery: Delivery, made_by: str | None = None
    ) -> Receipt:
        books, vendor, done, duplicates = self.books, offer.vendor, delivery.done or not offer.vendor.slow, 0
        hits = np.zeros(len(self.state.tally.names), np.int64)
        costs = books.pay(entry, len(arrived), arrived.sizes) if len(arrived) or done else np.zeros(0, np.int64)
        if isinstance(arrived, Labels):
            hits = self.receiver.count_labels(arrived, entry, made_by or vendor.name)
        elif len(arrived):
            outcomes, hits = self.receiver.count_records(arrived, vendor.origin)
            books.log(entry, arrived, outcomes, costs)
            duplicates = int((outcomes == DUPLICATE).sum())
        offer.received += len(arrived)
        if done:
            if delivery.cost and not books.meter(entry, to_nanos(Decimal(str(delivery.cost)))):
                self.standing.set_aside(
                    vendor, f"it reported a cost of {delivery.cost}, outside the worst case it gave"
                )
            if delivery.cost and entry.delivered:
                vendor.metered = float(delivery.cost) / entry.delivered
            if delivery.raw is not None and (entry.rejected or entry.delivered != entry.count):
                books.keep_reply(entry, delivery.raw)
            offer.cursor = entry.next_cursor = self._next_cursor(offer, entry, delivery)
            books.close(entry, "delivered")
            self.standing.delivered(offer, entry, delivery.sold_out)
            if vendor.line and isinstance(arrived, Batch):
                self.standing.inspect(offer, entry, arrived.table.column_names)
        return Receipt(offer, len(arrived), hits, duplicates)

    def _next_cursor(self, offer: Offer, entry: Entry, delivery: Delivery) -> str:
        """The delivery's own. Without one, a count of records goes on counting, and any other cursor stays."""
        if delivery.cursor is not None:
            return self._dump(delivery.cursor)
        is_count = offer.cursor in ("null", str(offer.received - entry.delivered))
        return str(offer.received) if is_count else offer.cursor

    def _pricing(self, offer: Offer, records: pa.Table | None) -> tuple[Tariff, Callable[[int], int]]:
        """The tariff for an order, and its worst case by count."""
        vendor, tariff, line = offer.vendor, offer.tariff, offer.vendor.line
        if records is not None and tariff.per_unit:
            tariff = replace(tariff, largest=float(np.max(self.state.intake.sizes(records, vendor.origin))))  # type: ignore[arg-type]
        rows = (
            None
            if records is None or not line
            else for_labeller(records[: offer.largest_order(self.state.spec.budget)])
        )

        def price(count: int) -> int:
            if not line:
                return tariff.worst_case(vendor.bought, count)
            order = Order("", count, self._load(offer.cursor), offer.group, rows and rows[:count])
            return tariff.worst_case(vendor.bought, count) + line.worst_case(order)

        return tariff, price

    def _order(self, offer: Offer, entry: Entry) -> Order:
        records = None
        if entry.task == "labels":
            stored = Stored(self.state)
            records = for_labeller(stored.table(stored.asked(entry.number)))
        return Order(entry.order_id, entry.count, self._load(entry.cursor), offer.group, records)

    def _dump(self, value: Any) -> str:
        text = json.dumps(value, default=lambda item: item.item() if hasattr(item, "item") else str(item))
        return secrets.redact(text, self.state.loaded.secrets, self.state.ledger.campaign)

    def _load(self, text: str) -> Any:
        return json.loads(secrets.restore(text, self.state.loaded.secrets, self.state.ledger.campaign))


def for_labeller(records: pa.Table) -> list[dict[str, Any]]:
    return records.select([name for name in records.column_names if name == RECORD or name not in RESERVED]).to_pylist()
