"""Prices, places and polls orders, without waiting for any. An order is on disk before a vendor sees it."""

import hashlib
import json
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from acquire.campaign.prices import PriceList
from acquire.engine.buying.market import Market
from acquire.engine.orders.label_request import LabelRequest
from acquire.engine.orders.receiver import Receipt, Receiver
from acquire.ledger.database import now
from acquire.ledger.facts import OrderRow, PlanRow
from acquire.ledger.record_store import RECORD
from acquire.ledger.sent_log import SentLog
from acquire.records.columns import as_dicts, visible
from acquire.sources.base import Delivery, Group, Order
from acquire.vendors.connector_thread import Answer, Reply
from acquire.vendors.live_source import OrderOption, Seller, most_within

PROMPT = 2.0  # seconds for which a reply is worth waiting before the other sources go on
LONGEST_BETWEEN_POLLS = 60
KEY_MARGIN = 0.9  # of the time for which a vendor remembers keys, since its clock is not ours


@dataclass(frozen=True)
class PricedOrder:
    option: OrderOption
    count: int
    prices: PriceList
    worst_case: int
    records: pa.Table | None = None  # to be labelled
    labels: tuple[str, pa.Table] | None = None  # what made them, and the labels, where they are made here


class Poll(NamedTuple):
    """When an open order is next asked about. There is no gap before the first time."""

    due: float = 0
    gap: float = 0


class OrderDispatcher:
    """Each source has one order open at a time, so that its tier and its cursor are sure."""

    def __init__(self, market: Market, stop: threading.Event, say: Callable[[str], None]) -> None:
        self.market, self.opened, self.accounts, self.stop = market, market.opened, market.accounts, stop
        self.receiver, self.sent, self.journal = Receiver(market, say), SentLog(self.opened.facts), self.opened.journal
        self.options: dict[OrderRow, OrderOption] = {}  # of the open orders that can be asked about
        self.calls: dict[OrderRow, float] = {}  # those with a call under way, and when it began
        self.polls: dict[OrderRow, Poll] = {}  # those that have stayed open
        self.last_seen: tuple[object, ...] = ()
        self.replies = queue.SimpleQueue[tuple[OrderRow, Future[Reply]]]()
        self.placed = Counter(order.source for order in self.opened.facts.orders)

    def price(
        self, option: OrderOption, count: float, money: int, records: pa.Table | None = None
    ) -> PricedOrder | None:
        """As much of this order as its source allows and the money covers."""
        source, prices = option.source, option.prices
        count = int(min(count, source.supply, option.largest_order(self.accounts.budget)))
        records = None if records is None else records[:count]
        if records is not None and prices.per_unit:
            prices = replace(prices, largest=float(np.max(self.opened.view.rules.sizes(records))))  # type: ignore[arg-type]
        is_metered = bool(source.connector and source.connector.has("worst_case"))
        draft = self._for_connector("", count, option, option.cursor, records) if is_metered else None

        if source.connector and source.connector.has("most_in"):
            whole = draft or self._for_connector("", count, option, option.cursor, records)
            count = min(count, source.connector.call(source.connector.source.most_in, whole))

        def worst_case(count: int) -> int:
            metered = draft and source.worst_metered_cost(
                replace(draft, count=count, records=draft.records and draft.records[:count])
            )
            return prices.worst_case(source.account.bought, count) + (metered or 0)

        count = count and most_within(min(money, self.accounts.allowance(source.name, source.cap)), count, worst_case)
        if not count or count < min(source.terms.min_order, source.supply):
            return None
        return PricedOrder(option, count, prices, worst_case(count), None if records is None else records[:count])

    def cut_down(self, order: PricedOrder, money: int) -> PricedOrder | None:
        """As much of it as this money covers."""
        smaller = self.price(order.option, order.count, money, order.records)
        return smaller and replace(smaller, labels=order.labels)

    def place(self, orders: list[PricedOrder], plan: PlanRow | None) -> None:
        """Those that are filled here come first, so that an error in one leaves no order on disk that was not sent."""
        to_send = []
        for priced in sorted(orders, key=lambda priced: priced.option.source.connector is not None):
            order = self._reserve(priced, plan)
            if priced.option.source.file:  # reading a file costs nothing until it is booked, so both are one commit
                self.receiver.from_file(priced.option, order)
                self.journal.commit_if_full()
            elif priced.labels:
                made_by, labels = priced.labels
                self.receiver.handle_reply(priced.option, order, Reply(Answer.DELIVERY, Delivery(labels)), made_by)
            else:
                self.options[order] = priced.option
                to_send.append(order)
        self.journal.commit() if to_send else self.journal.commit_if_full()
        for order in to_send:
            self._log(order)
            self._call(order, again=False)

    def resume(self) -> None:
        """Take up the orders that earlier runs left open. One whose source has left the file waits for it."""
        for order in list(self.accounts.open.values()):
            if order.task == "labels":
                self.receiver.requests[order] = LabelRequest.from_facts(order, self.opened.records())
            source = self.market.by_name.get(order.source)
            can_resend = order.resend_until is not None and order.resend_until > now()
            if source and source.connector:
                # Another listing may be another vendor's, who has never seen the key.
                can_resend &= source.connector.source.idempotent and order.listing in (None, source.listing)
                if source.connector.has("poll") if order.ticket else can_resend:
                    self.options[order], self.polls[order] = self._option_of(order, source), Poll()
            if order.ticket:
                continue
            if source and not source.connector:  # read or labelled here, so nothing was sent
                self.receiver.close(order, "refused", "The run was cut off.")
                continue
            self._log(order)  # the run may have been cut off before it did
            if not can_resend:
                self.receiver.doubt(order, "The run was cut off before the reply came.")

    def finish_calls(self) -> None:
        """Settle the calls that are under way, since their replies may not be had again."""
        while self.calls:
            self._collect(0.02)

    def receive(self) -> list[Receipt]:
        """Poll what is due, settle every reply that has come, and return what has arrived since the last call."""
        self._collect(0)
        receipts, self.receiver.receipts, self.last_seen = self.receiver.receipts, [], self._state()
        return receipts

    def is_busy(self, source: Seller) -> bool:
        return source.pause > 0 or any(option.source is source for option in self.options.values())

    def awaits_reply(self) -> bool:
        """Whether an order has only just been sent, or asked about for the first time."""
        firsts = (began for order, began in self.calls.items() if order not in self.polls or not self.polls[order].gap)
        return any(time.monotonic() - began < PROMPT for began in firsts)

    def expects_news(self) -> bool:
        """Whether a reply, or the end of a pause, is so near that it is best waited for."""
        return self.awaits_reply() or any(0 < source.pause < PROMPT for source in self.market.connected)

    def wait(self, for_slow: bool, for_pauses: bool = True) -> bool:
        """Wait until something has changed since `receive`. False if nothing will, unless it waits `for_slow` ones."""
        while (state := self._state()) == self.last_seen:
            will_ask = any(for_slow or not poll.gap for poll in self.polls.values())
            is_pausing = for_pauses and any(source.pause for source in self.market.connected)
            if not self.calls and (self.stop.is_set() or not (will_ask or is_pausing)) and self._state() == state:
                return False
            self._collect(0.02)
        self.last_seen = state
        return True

    def _state(self) -> tuple[object, ...]:
        orders = [(order.number, order.delivered, order.ticket) for order in self.options]
        return orders, self.awaits_reply(), [source.pause > 0 for source in self.market.connected]

    def _collect(self, timeout: float) -> None:
        for order, poll in self.polls.items():
            is_due = time.monotonic() >= poll.due and not (poll.gap and self.options[order].source.pause)
            if is_due and order not in self.calls and not self.stop.is_set():
                self._call(order, again=True)
        if timeout:  # a kill while it waits must lose nothing
            self.journal.commit()
            self.receiver.health.tell_of_pauses(self.market.connected)
        with suppress(queue.Empty):
            while self.calls or timeout:
                order, call = self.replies.get(timeout > 0, timeout or None)
                self._settle(order, call.result())
                timeout = 0

    def _settle(self, order: OrderRow, reply: Reply) -> None:
        del self.calls[order]
        had_ticket = bool(order.ticket)
        self.receiver.handle_reply(self.options[order], order, reply)
        has_new_ticket = bool(order.ticket) and not had_ticket
        if order.state != "open" or has_new_ticket:
            self.sent.add(order, [])
        if order.state == "open":
            gap = min(2 * self.polls.get(order, Poll()).gap + 0.1, LONGEST_BETWEEN_POLLS)
            self.polls[order] = Poll() if has_new_ticket else Poll(time.monotonic() + gap, gap)
            self.journal.commit()
        else:
            del self.options[order]
            self.polls.pop(order, None)

    def _reserve(self, priced: PricedOrder, plan: PlanRow | None) -> OrderRow:
        option, source, facts = priced.option, priced.option.source, self.opened.facts
        records = [] if priced.records is None else priced.records[RECORD].to_pylist()
        entry = self.opened.view.rules.sources.get(source.origin)  # a labeller under [labellers] has none
        # The same order gets the same key, so that an idempotent vendor does not bill it again after a restore.
        what = [facts.ledger.campaign, source.name, self.placed[source.name], source.listing]
        what += [option.target, option.cursor, priced.count, records]
        order = OrderRow(
            number=len(facts.orders),
            order_id=hashlib.blake2b(repr(what).encode(), digest_size=16).hexdigest(),
            version=self.opened.version.version,
            round=plan.round if plan else 0,
            plan=plan.plan if plan else 0,
            placed_at=now(),
            source=source.name,
            origin=source.origin,
            kind=entry.spec.kind if entry else "",
            pool=entry.pool if entry else "",
            task=source.task,
            group=option.group_name,
            target=option.target,
            listing=source.listing,
            label_column=self.opened.spec.data.label if source.is_labeller else None,
            count=priced.count,
            cursor=option.cursor,
            prices=priced.prices,
            bought_before=source.account.bought,
            received_before=option.received,
        )
        if source.connector and source.connector.source.idempotent:
            lifetime = source.connector.source.key_lifetime
            order.resend_until = (
                datetime(9999, 1, 1) if lifetime is None else now() + timedelta(seconds=lifetime * KEY_MARGIN)
            )
        self.accounts.reserve(order, priced.worst_case, source.cap)
        self.placed[source.name] += 1
        for record in records:
            self.journal.add("label_requests", record, order.number)
        if priced.records is not None:
            self.receiver.requests[order] = LabelRequest(order, priced.records)
            self.opened.view.is_behind = True
        return order

    def _log(self, order: OrderRow) -> None:
        self.sent.add(order, self.receiver.requests[order].numbers if order.task == "labels" else [])

    def _call(self, order: OrderRow, again: bool) -> None:
        option = self.options[order]
        connector, source = option.source.connector, option.source
        assert connector
        sent = self.as_sent(order)
        if order.ticket:
            call = partial(connector.poll, sent, self.receiver.json.load(order.ticket))
        else:
            patient = source.account.delivered > 0 and "retries" not in source.terms.model_fields_set
            call = partial(connector.send, sent, order.resend_until, again, patient, self.stop)
        self.calls[order] = time.monotonic()
        connector.start(call).add_done_callback(lambda done: self.replies.put((order, done)))

    def as_sent(self, order: OrderRow) -> Order:
        records = self.receiver.requests[order].records if order.task == "labels" else None
        return self._for_connector(order.order_id, order.count, self.options[order], order.cursor, records)

    def _for_connector(self, key: str, count: int, option: OrderOption, cursor: str, records: pa.Table | None) -> Order:
        rows = None if records is None else as_dicts(visible(records, also=(RECORD,)))
        return Order(key, count, self.receiver.json.load(cursor), option.group, rows)

    def _option_of(self, order: OrderRow, source: Seller) -> OrderOption:
        """An order whose group or listing the campaign no longer names is collected all the same."""
        is_current = order.listing in (None, source.listing)
        if option := next((each for each in source.options if each.target == order.target and is_current), None):
            return option
        return OrderOption(source, order.target and Group(order.group or "", *json.loads(order.target)))  # type: ignore[arg-type]
