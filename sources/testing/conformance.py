"""What the engine relies on in a connector, as tests for pytest to collect."""

import json
import math
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from unittest import SkipTest

from acquire.core import secrets, values
from acquire.sources.base import Delivery, Group, NotCharged, Order, SoldOut, Source
from acquire.sources.spelling import in_group

ORDERS_AT_ONCE = 4


class SourceConformance:
    """Subclass this as `TestAcme` and write `make_source`. Orders are really placed, so point it at a sandbox.

    Every call goes to a new instance, because the engine may be killed between any two.
    """

    count = 3  # records in each order; the vendor must hold at least three orders' worth
    repeats = False  # the vendor may sell a record again
    stock: int | None = None  # if set, the suite buys this many and expects the end
    groups: Sequence[Group] = ()  # to ask for shares of, and to target
    to_label: Sequence[dict[str, Any]] = ()  # for a labeller: records, without "_record"
    bad_record: dict[str, Any] | None = None  # for a labeller: one that the vendor will not label
    workers = 1  # for a labeller: how many answers, each another worker's, it can give about one record
    id: Sequence[str] = ()  # the columns that name a record, to try `skip`

    def make_source(self) -> Source:
        """A new connector to the same vendor."""
        raise NotImplementedError

    def charges(self) -> int | None:
        """How many times the vendor has charged so far, if you can find out."""
        return None

    def fulfil(self, order: Order, ticket: Any) -> None:
        """For a slow source: do the vendor's part of the order."""

    def test_asking_about_the_source_is_free(self) -> None:
        before = self.charges()
        with self._opened() as source:
            supply, shares = source.supply(), source.shares(self.groups)
            order = self._order()
            assert 0 <= source.likely_cost(order) <= source.worst_case(order), "likely_cost is not from 0 to worst_case"
            source.check_records(order.records or [])
        assert supply is None or supply == (self.stock or supply) >= 0, f"supply is {supply}"
        if shares is not None:
            assert len(shares) == len(self.groups), "shares must give one number for each group"
            assert all(math.isnan(share) or 0 <= share <= 1 for share in shares), f"shares are {shares}"
        assert self.charges() == before, "the vendor charged though nothing was ordered"

    def test_an_order_brings_no_more_than_was_ordered(self) -> None:
        for order in (self._order(), self._order(count=1)):
            delivery = self._buy(order)
            assert 0 < len(_rows(delivery)) <= order.count, f"{len(_rows(delivery))} records came for {order.count}"
            with self._opened() as source:
                assert (delivery.cost or 0) <= source.worst_case(order), "the cost passed worst_case"

    def test_an_order_is_charged_once(self) -> None:
        if (before := self.charges()) is None:
            raise SkipTest("`charges` is not written")
        self._buy(self._order())
        assert self.charges() == before + 1, "one order must be one billable call, with no retries"

    def test_a_key_sent_again_gives_the_same_and_is_not_charged(self) -> None:
        if not self.make_source().idempotent:
            raise SkipTest("the source is not idempotent")
        order = self._order()
        first, charges = _rows(self._buy(order)), self.charges()
        assert _rows(self._buy(order, again=True)) == first, "the same key brought other records"
        assert self.charges() == charges, "the same key was charged twice"

    def test_a_new_instance_goes_on_from_the_cursor(self) -> None:
        if self.repeats or self.to_label:
            raise SkipTest("the source may repeat records")
        rows = self._buy_up_to(3 * self.count)
        assert len(rows) >= 3 * self.count, "the source ended early"
        assert len(set(rows)) == len(rows), "a record came twice: keep the place in the cursor, not in the instance"

    def test_the_source_ends(self) -> None:
        if self.stock is None:
            raise SkipTest("`stock` is not set")
        rows = self._buy_up_to(self.stock + 1)
        assert len(rows) == self.stock, f"{len(rows)} records came from a stock of {self.stock}"

    def test_a_targeted_order_brings_its_group(self) -> None:
        with self._opened() as source:
            groups = [group for group in self.groups if group.values and source.can_target(group)]
        if not groups:
            raise SkipTest("the source targets none of `groups`")
        for group in groups:
            delivery = self._buy(replace(self._order(), group=group))
            found = _count_of(group, delivery)
            assert 0 < found == len(_rows(delivery)), f"an order for {group} brought {_rows(delivery)}"

    def test_each_line_brings_its_group(self) -> None:
        with self._opened() as source:
            groups = [group for group in self.groups if group.values and source.can_target(group)]
        if not (source.takes_lines and groups):
            raise SkipTest("the source takes no lines for `groups`")
        lines = [(group, count) for count, group in enumerate(groups, 1)]
        order = Order(uuid.uuid4().hex, sum(count for _, count in lines), lines=lines)
        delivery = self._buy(order)
        assert len(_rows(delivery)) <= order.count, f"{len(_rows(delivery))} records came for {order.count}"
        for group, count in lines:
            assert _count_of(group, delivery) >= count, f"a line for {count} of {group} brought {_rows(delivery)}"

    def test_orders_that_are_open_together_are_kept_apart(self) -> None:
        with self._opened() as source:
            at_once = min(source.concurrency or (ORDERS_AT_ONCE if source.slow else 1), ORDERS_AT_ONCE)
            if at_once == 1 or not self.to_label:
                raise SkipTest("the source is not a labeller that takes several orders at once")
            orders = [self._order(first_record=100 * place) for place in range(1, at_once + 1)]
            if source.slow:
                tickets = list(map(source.submit, orders))
                for order, ticket in zip(orders, tickets, strict=True):
                    self.fulfil(order, ticket)
                replies: list[Any] = list(map(source.poll, orders, tickets))
            else:
                with ThreadPoolExecutor(len(orders)) as threads:
                    replies = list(threads.map(source.fetch, orders))
        for order, reply in zip(orders, replies, strict=True):
            answered = sorted(row["_record"] for row in _answers(_delivery(reply)))
            assert answered == [record["_record"] for record in order.records or ()], "orders' answers were mixed up"

    def test_each_answer_about_a_record_is_another_worker_s(self) -> None:
        if self.workers < 3 or not self.to_label:
            raise SkipTest("`workers` is under 3, or `to_label` is not set")
        first = self._order(count=1)
        again = replace(self._order(count=1), count=2, records=(first.records or []) * 2)
        answers = [row for order in (first, again) for row in _answers(self._buy(order))]
        assert len(answers) == 3, f"{len(answers)} answers came for 3: a record stands in an order once for each"
        assert len({row.get("worker") for row in answers} - {None}) == 3, 'each answer must name another "worker"'

    def test_labels_name_their_records(self) -> None:
        if not self.to_label:
            raise SkipTest("`to_label` is not set")
        order = self._order()
        labels = values.to_table(self._buy(order).records).to_pylist()
        asked = [record["_record"] for record in order.records or ()]
        assert sorted(row.get("_record", -1) for row in labels) == asked, 'each "_record" must come back once'
        assert all(row.get("label") is not None for row in labels), 'a row has no "label"'

    def test_a_bad_record_does_not_sink_the_others(self) -> None:
        if self.bad_record is None:
            raise SkipTest("`bad_record` is not set")
        order = self._order()
        order = replace(
            order, count=order.count + 1, records=[*(order.records or ()), self.bad_record | {"_record": 7}]
        )
        rows = {row["_record"]: row for row in values.to_table(self._buy(order).records).to_pylist()}
        assert rows.pop(7, {}).get("error"), 'the bad record must come back with an "error"'
        assert sum(row.get("label") is not None for row in rows.values()) == order.count - 1, "good records were lost"

    def test_the_listing_is_steady_and_holds_no_secret(self) -> None:
        with self._opened() as one, self._opened() as other:
            listing = one.listing()
            assert listing == other.listing(), "two instances gave different listings, so the cursor would be lost"
        assert not any(secret in (listing or "") for secret in secrets.in_environment()), "the listing holds a secret"

    def test_skipped_records_are_not_sold(self) -> None:
        if not (self.id and self._has("skip")):
            raise SkipTest("`id` is not set, or the source has no `skip`")
        owned = values.to_table(self._buy(self._order()).records).select(self.id)
        with self._opened() as source:
            source.skip(owned)
            sold = values.to_table(_delivery(source.fetch(self._order())).records).select(self.id)
        assert len(sold) == len(owned), "skipped records must be made up for by others"
        assert not set(_rows(Delivery(sold))) & set(_rows(Delivery(owned))), "a skipped record was sold"

    def test_a_cancelled_order_ends(self) -> None:
        if not (self.make_source().slow and self._has("cancel")):
            raise SkipTest("the source has no `cancel`")
        ticket = self._submit(order := self._order())
        for _ in range(2):
            with self._opened() as source:
                source.cancel(order, ticket)
        with self._opened() as source:
            assert source.poll(order, ticket).done, "the order is still open after `cancel`"

    def test_erased_records_do_not_come_again(self) -> None:
        if not (self.make_source().slow and self._has("erase")):
            raise SkipTest("the source has no `erase`")
        ticket = self._submit(order := self._order())
        self.fulfil(order, ticket)
        with self._opened() as source:
            before = _rows(source.poll(order, ticket))
            source.erase(order.key, lambda table: [False] * len(table))
            assert _rows(source.poll(order, ticket)) == before, "`erase` changed rows that were not marked"
            source.erase(order.key, lambda table: [True] * len(table))
        with self._opened() as source:
            assert not set(before) & set(_rows(source.poll(order, ticket))), "an erased row came again"

    def _has(self, ability: str) -> bool:
        return getattr(type(self.make_source()), ability) is not getattr(Source, ability)

    def _submit(self, order: Order) -> Any:
        with self._opened() as source:
            return json.loads(json.dumps(source.submit(order)))

    @contextmanager
    def _opened(self) -> Iterator[Source]:
        source = self.make_source()
        source.open()
        try:
            yield source
        finally:
            source.close()

    def _order(self, count: int | None = None, cursor: Any = None, first_record: int = 100) -> Order:
        count = min(count or self.count, self.make_source().max_order or self.count)
        records = [{**record, "_record": first_record + place} for place, record in enumerate(self.to_label[:count])]
        return Order(uuid.uuid4().hex, len(records) or count, cursor, records=records or None)

    def _buy(self, order: Order, again: bool = False) -> Delivery:
        with self._opened() as source:
            if not source.slow:
                return _delivery(source.fetch(order))
        ticket = self._submit(order)
        with self._opened() as source:
            early = _rows(source.poll(order, ticket))
        if not again:
            self.fulfil(order, ticket)
        with self._opened() as source:
            delivery, repeated = source.poll(order, ticket), source.poll(order, ticket)
        assert delivery.done, "the order is not done after `fulfil`"
        assert _rows(repeated) == _rows(delivery), "a poll must give everything so far, each time"
        assert order.records or _rows(delivery)[: len(early)] == early, "earlier records must keep their places"
        return delivery

    def _buy_up_to(self, count: int) -> list[str]:
        rows: list[str] = []
        cursor, empty = None, 0
        while len(rows) < count and empty < 3:
            try:
                delivery = self._buy(self._order(cursor=cursor))
            except SoldOut:
                break
            except NotCharged as refusal:
                raise AssertionError(f"refused after {len(rows)} records; at the end, raise SoldOut") from refusal
            rows += (new := _rows(delivery))
            empty = 0 if new else empty + 1
            cursor = len(rows) if delivery.cursor is None else json.loads(json.dumps(delivery.cursor))
            if delivery.sold_out:
                break
        return rows


def _delivery(reply: Any) -> Delivery:
    return reply if isinstance(reply, Delivery) else Delivery(reply)


def _answers(delivery: Delivery) -> list[dict[str, Any]]:
    return [row for row in values.to_table(delivery.records).to_pylist() if row.get("label") is not None]


def _count_of(group: Group, delivery: Delivery) -> int:
    return int(sum(in_group(values.to_table(delivery.records), group)))


def _rows(delivery: Delivery) -> list[str]:
    return [str(sorted(row.items())) for row in values.to_table(delivery.records).to_pylist()]
