"""Settles an order by its reply: pays for what came, counts it, and stores it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.errors import InputError, listed
from acquire.core.money import from_nanos, to_nanos
from acquire.engine.buying.market import Market
from acquire.engine.label_orders import NewLabels
from acquire.engine.orders.health import SourceHealth
from acquire.engine.orders.masking import masked_records, masked_reply
from acquire.ledger.facts import OrderRow, OrderState, Outcome, is_rejected
from acquire.ledger.record_store import RECORD
from acquire.records import numbering
from acquire.records.columns import without_reserved_names
from acquire.records.rules import Batch
from acquire.sources.base import Delivery
from acquire.vendors.checks import records_of
from acquire.vendors.connector_thread import Answer, Reply
from acquire.vendors.live_source import OrderOption, SecretJson

FEWEST_SHARED_IDS = 5  # to judge two sources' numbering by


@dataclass(frozen=True)
class Receipt:
    """What a sampler is told of a delivery."""

    option: OrderOption
    queries: int
    hits: np.ndarray
    duplicates: int


class Receiver:
    """Reading a reply may raise, and changes nothing. Booking it changes the view and the accounts."""

    def __init__(self, market: Market, say: Callable[[str], None]) -> None:
        self.market, self.opened, self.say = market, market.opened, say
        self.view, self.accounts, self.journal = market.view, market.accounts, market.opened.journal
        self.health = SourceHealth(self.opened, say)
        self.json = SecretJson(self.view.campaign.secrets, self.opened.facts.ledger.campaign)
        self.receipts: list[Receipt] = []
        # A reply from these may hold a record that was erased, so none is kept. A poll repeats what came before.
        self.sends_erased = {
            order.origin for order in self.accounts.open.values() if self.view.outcomes[order.origin][Outcome.ERASED]
        }
        self.unread = set[OrderRow]()  # the open orders whose last poll failed
        self.shared_ids: defaultdict[tuple[str, int], list[pa.Table]] = defaultdict(list)
        self.judged: defaultdict[tuple[str, int], int] = defaultdict(int)

    def from_file(self, option: OrderOption, order: OrderRow) -> None:
        assert option.source.file
        delivered, start, batch = option.source.file.take(order.count)
        option.source.file.sold(start, self._book_records(option, order, delivered, batch, start))
        self._close(option, order, Delivery([]))

    def handle_reply(self, option: OrderOption, order: OrderRow, reply: Reply, made_by: str | None = None) -> None:
        """`made_by` names whatever made these labels, where that is not the order's source."""
        self.unread.discard(order)
        if reply.answer is not Answer.DELIVERY:
            return self._without_delivery(option, order, reply)
        delivery: Delivery = reply.value
        try:
            arrived = self._read(order, delivery)
        except Exception as error:  # whatever a vendor sends, what was paid for is kept
            note, raw = f"The reply could not be read: {error}", delivery.raw or delivery.records
            return self._without_delivery(option, order, Reply(Answer.UNKNOWN, note=note, raws=(raw,)))
        is_done = delivery.done or order.ticket is None
        if isinstance(arrived, NewLabels):
            if arrived.billed or is_done:
                self.accounts.pay(order, arrived.billed, arrived.sizes)
            self._book_labels(order, arrived, made_by or order.source)
        elif len(arrived[1]) or is_done:
            outcomes = self._book_records(option, order, *arrived)
            if len(outcomes):
                self.health.received(option, outcomes)
                self._pass_owned_records(order, outcomes, delivery)
        if is_done:
            self._close(option, order, delivery)
        elif order.delivered:  # so that it is not bought again if the rest is cancelled
            self._move_cursor(option, order, delivery)

    def doubt(self, order: OrderRow, note: str) -> None:
        self.accounts.doubt(order, note)
        self._ended(order)
        self.say(f"Order {order.order_id} to {order.source} is in doubt, and booked at full price. {note[:300]}")

    def close(self, order: OrderRow, state: OrderState, note: str = "") -> None:
        self.accounts.close(order, state, note)
        self._ended(order)

    def check_numbering(self) -> None:
        """Raise if the duplicates so far look like different records under the same ids."""
        for (name, owner), tables in self.shared_ids.items():
            if (count := sum(map(len, tables))) >= max(FEWEST_SHARED_IDS, 3 * self.judged[name, owner]):
                self.judged[name, owner], rows = count, values.concat(tables)
                self.opened.records()
                other, theirs = records_of(owner, self.view.rules.identity.ids(rows), self.view)
                try:
                    numbering.refuse_own_numbering(rows, theirs, (f"[sources.{name}]", other), self.view.rules)
                except InputError as error:  # kept, so that running again does not buy more to find it out
                    self.journal.event(self.opened.version.version, "", None, "refusal", str(error))
                    raise

    def _without_delivery(self, option: OrderOption, order: OrderRow, reply: Reply) -> None:
        note, is_taken = self.view.campaign.redact(reply.note), reply.answer in (Answer.TICKET, Answer.NOT_YET)
        if is_taken or order.ticket:  # it stays open
            ticket = order.ticket or (self.json.dump(reply.value) if reply.answer is Answer.TICKET else None)
            if (ticket, note) != (order.ticket, order.note):
                order.ticket, order.note = ticket, note
                self.journal.order(order)
            return None if is_taken else self.unread.add(order)
        for raw in reply.raws:
            self._keep_reply(order, raw)
        if reply.answer is Answer.UNKNOWN:
            self.doubt(order, note)
        else:
            self.close(order, "refused", note)
        if Answer.CURSOR_EXPIRED in (reply.answer, reply.last_answer) and option.cursor != "null":
            option.cursor, option.received = order.next_cursor, order.received_before = "null", 0
            self.say(f"{order.source} has forgotten our place, so it may send records that we have. {note[:300]}")
        else:
            self.health.failed(option, reply, note)

    def _read(self, order: OrderRow, delivery: Delivery) -> NewLabels | tuple[pa.Table, Batch]:
        """What is new in a delivery: labels, or records as they came and as they are judged."""
        self.json.dump(delivery.cursor)  # a bad cursor or cost must fail here, before anything is booked
        _metered(delivery)
        rules, source = self.view.rules, self.view.rules.sources[order.origin]
        table = masked_records(values.to_table(delivery.records), self.view.campaign)
        table.validate(full=True)
        if order.task == "labels":
            return self.market.candidates[order.origin].orders[order].read(table, rules)
        delivered = rules.with_media(without_reserved_names(table.slice(order.delivered)), source)
        batch = rules.evaluate(rules.rename_and_map(delivered, source), source)
        if not (erased := self.view.is_erased(delivered, batch.table, source)).any():
            return delivered, batch
        self.sends_erased.add(order.origin)
        batch.faults[erased], rows = Outcome.ERASED, pa.array(np.arange(len(erased)), mask=erased)
        return delivered.take(rows), replace(batch, table=batch.table.take(rows))

    def _book_records(
        self, option: OrderOption, order: OrderRow, delivered: pa.Table, batch: Batch, start: int = 0
    ) -> np.ndarray:
        costs = self.accounts.pay(order, len(batch), batch.sizes)
        if not len(batch):
            return batch.faults
        first, source = self.opened.facts.next_record, option.source
        outcomes, before, hits = self.view.add_records(order, batch)
        self.accounts.refund(order, outcomes, costs)
        self.journal.deliver(order, outcomes, costs, delivered, start)
        self.market.overlap.bought(batch.keys, outcomes, source.rules)
        if order.task == "candidates":
            numbered = batch.table.append_column(RECORD, pa.array(np.arange(first, first + len(batch))))
            self.market.candidates[order.origin].add(numbered.filter(outcomes <= Outcome.SURPLUS))
        elif not (outcomes == Outcome.OWNED_BEFORE).all():
            self.receipts.append(Receipt(option, len(batch), hits, int(np.count_nonzero(before))))
        if source.connector and before.any() and numbering.is_watched(self.view.rules):
            for owner in set(before[before > 0].tolist()) - {source.rules.number}:
                if self.judged[order.origin, owner] < numbering.SAMPLE // 4:
                    self.shared_ids[order.origin, owner].append(batch.table.filter(before == owner)[: numbering.SAMPLE])
        return outcomes

    def _book_labels(self, order: OrderRow, labels: NewLabels, made_by: str) -> None:
        records, spec = labels.batch.table[RECORD].to_pylist(), self.view.rules.sources[order.origin].spec
        # People give no confidence. A machine that gives none has not reached any threshold.
        unsure = np.isnan(labels.confidence) & (spec.kind == "autolabelled") & (spec.threshold > 0)
        accepted = ~(labels.confidence < spec.threshold) & ~unsure
        confidence = [None if np.isnan(sure) else sure for sure in labels.confidence.tolist()]
        whence = made_by, made_by == order.origin, self.opened.facts.next_record
        for record, *label in zip(records, labels.texts, confidence, accepted.tolist(), strict=True):
            self.journal.add("labels", record, order.number, *label, *whence)
        for record, error in labels.errors.items():
            self.journal.add("label_failures", record, order.number, error)
        if labels.errors:
            order.note = listed(list(dict.fromkeys(labels.errors.values())), 3)
        candidates = self.market.candidates[order.origin]
        candidates.has_labels |= accepted.any()
        sent = candidates.orders[order]
        sent.awaited -= {*records, *labels.errors}
        if records and order.label_column == self.view.spec.data.label:
            self._count_labelled(order, labels.batch, accepted & ~np.isin(records, list(sent.unusable)))
        if records and not candidates.has_labels:
            self.health.labelled(self.market.by_name[order.source], labels.confidence)

    def _count_labelled(self, order: OrderRow, batch: Batch, usable: np.ndarray) -> None:
        """`accept` may reject a record for the label that it has got."""
        self.view.add_labels(order, batch, usable & (batch.faults == 0))
        if len(rejected := np.flatnonzero(usable & (batch.faults != 0))):
            self.journal.correct_outcomes(batch.table[RECORD].to_numpy()[rejected], batch.faults[rejected])
            np.add.at(self.view.outcomes[order.origin], batch.faults[rejected], 1)
            self.view.outcomes[order.origin][Outcome.KEPT] -= len(rejected)

    def _pass_owned_records(self, order: OrderRow, outcomes: np.ndarray, delivery: Delivery) -> None:
        """A first page of owned records, whose export names this source: move a counting cursor past all of them."""
        owned, is_counting = self.view.owned.owned, delivery.cursor in (None, order.delivered)
        is_owned_page = order.cursor == "null" and is_counting and (outcomes == Outcome.OWNED_BEFORE).all()
        if is_owned_page and owned and "_source" in owned.table.column_names:
            exported = pc.sum(pc.equal(values.as_text(owned.table["_source"]), order.source)).as_py() or 0
            order.received_before = max(exported - order.delivered, 0)

    def _move_cursor(self, option: OrderOption, order: OrderRow, delivery: Delivery) -> None:
        """Without a cursor of the delivery's own, a count of records goes on counting, and any other cursor stays."""
        received, has_jumped = order.received_before + order.delivered, order.cursor == "null" and order.received_before
        if delivery.cursor is not None and not has_jumped:
            order.next_cursor = self.json.dump(delivery.cursor)
        else:
            order.next_cursor = str(received) if order.cursor in ("null", str(order.received_before)) else order.cursor
        # After a backup is restored, a source's orders are open together, and may end in any order.
        later = self.opened.facts.orders[order.number + 1 :]
        if not any(each.next_cursor for each in later if (each.source, each.target) == (order.source, order.target)):
            option.cursor, option.received = order.next_cursor, received

    def _close(self, option: OrderOption, order: OrderRow, delivery: Delivery) -> None:
        source = option.source
        if (cost := _metered(delivery)) and not self.accounts.meter(order, cost):
            billed = self.view.spec.show(from_nanos(cost))
            self.health.set_aside(source, f"it billed {billed}, more than the worst case that it gave")
        if delivery.raw is not None and (
            order.delivered != order.count or is_rejected(self.view.arrivals[source.rules].recent).any()
        ):
            self._keep_reply(order, delivery.raw)
        self._move_cursor(option, order, delivery)
        note = delivery.note or (order.note if order.task == "labels" else "")
        self.close(order, "delivered", self.view.campaign.redact(note))
        self.health.delivered(option, order, delivery)

    def _ended(self, order: OrderRow) -> None:
        if order.task == "labels" and order.origin in self.market.candidates:
            self.market.candidates[order.origin].ended(order)

    def _keep_reply(self, order: OrderRow, raw: Any) -> None:
        if order.origin not in self.sends_erased:
            self.journal.add("replies", order.order_id, masked_reply(raw, self.view.campaign))


def _metered(delivery: Delivery) -> int:
    return to_nanos(Decimal(str(delivery.cost or 0)))
