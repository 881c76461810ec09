"""Buys unlabelled records, chooses among them, and has the chosen ones labelled, so that they count."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.errors import InputError
from acquire.engine.buying.market import Market
from acquire.engine.orders.basket import Basket, PricedOrder
from acquire.engine.orders.dispatcher import OrderDispatcher
from acquire.engine.scoring.current_model import CurrentModel
from acquire.ledger.record_store import RECORD
from acquire.records.columns import WITHHELD, has_value, with_column
from acquire.strategies.selectors import select
from acquire.vendors.live_source import LiveLabeller, LiveSource, OrderOption

LEAST_CHOICE = 25
MOST_LABELS_TRIED = 100


class FirstLabels:
    """Works through some queries to a source whose records are labelled later. A query is one record looked at."""

    def __init__(
        self, option: OrderOption[LiveSource], market: Market, dispatcher: OrderDispatcher, model: CurrentModel
    ) -> None:
        self.option, self.source, self.market = option, option.source.rules, market
        self.view, self.dispatcher, self.model = market.view, dispatcher, model
        self.begin(0)

    def begin(self, queries: int) -> None:
        self.wanted, self.has_moved = queries, False
        self.has_nothing_to_label = False
        self.to_buy = self.bought = 0  # records, before the next choice among them
        self.chosen = pa.table({})  # to be sent

    @property
    def labeller(self) -> LiveLabeller:
        assert self.option.source.labeller
        return self.option.source.labeller

    @property
    def is_active(self) -> bool:
        return bool(self.wanted or len(self.chosen))

    def next_order(self, missing: np.ndarray, money: int) -> PricedOrder | None:
        """For more records, or for the next labels. If there is none, the work has ended."""
        spec, labeller = self.source.spec, self.labeller
        while self.wanted and not len(self.chosen) and labeller.option.is_open:
            count, waiting = min(self.wanted, self._most_at_once()), self._waiting(missing)
            # The choice stays as wide as `candidates` says over the whole campaign; what was not chosen is still there.
            spare = math.ceil((spec.records_per_label - 1) * (labeller.account.bought + count))
            if not self.bought:
                self.to_buy = count + spare - len(waiting)
            lacking = self.to_buy - self.bought
            can_buy = lacking > 0 and self.option.is_open
            if can_buy and (order := self.dispatcher.price(self.option, max(lacking, spec.min_order), money)):
                self.has_moved, self.bought = True, self.bought + order.count
                return order
            self.bought = 0
            if not len(waiting):
                self.has_nothing_to_label = not self.option.is_open
                break
            self._choose(waiting, count, missing)
        can_send = len(self.chosen) and labeller.option.is_open
        order = self.dispatcher.price(labeller.option, len(self.chosen), money, self.chosen) if can_send else None
        if not order or order.records is None:
            self.wanted, self.chosen = 0, self.chosen[:0]
            return None
        self.chosen, self.has_moved = self.chosen[order.count :], True
        return order if labeller.connector else replace(order, labels=self._label_here(order.records))

    def add_beside_open_orders(self, basket: Basket) -> None:
        """Keep a labeller that is at work as full as its concurrency allows, with records that are already chosen."""
        if len(self.chosen) and self.labeller.open and self.labeller.option.is_open:
            self.chosen = self.chosen[basket.add(self.labeller.option, len(self.chosen), self.chosen) :]

    def _most_at_once(self) -> int:
        """Few records are bought until the labeller has been seen to work, where a small order costs no fee or wait."""
        if not self.source.spec.trial or self.option.source.is_slow or self.option.prices.fee:
            return self.wanted
        return int(min(self.wanted, self.dispatcher.receiver.health.largest_order(self.labeller)))

    def _waiting(self, missing: np.ndarray) -> pa.Table:
        """The records that a label could make count toward what is missing."""
        table = self.view.stored.table(self.market.awaiting_labels(self.option.source).marks)
        return table.filter(self._could_count(table, missing)) if len(table) else table

    def _choose(self, table: pa.Table, count: int, missing: np.ndarray) -> None:
        method, labeller, rules = self.source.spec.select, self.labeller, self.view.rules
        seed = self.view.spec.seed + len(self.view.facts.orders)
        if method != "random" and not labeller.is_slow and self.model.is_free:
            # Where training is free and labels are quick, the model learns from each part before it chooses the next.
            count = min(count, max(LEAST_CHOICE, self.model.records // 3, labeller.terms.min_order))
        if method == "random" or len(table) <= count or not self.model.records:
            rows = np.random.default_rng(seed).permutation(len(table))[:count]
        elif method == "k-centres":
            features, chosen = self.model.embed(table)
            rows = select(method, count, features=features, chosen=chosen, seed=seed)
        elif (chances := self.model.predict(table)[1]) is not None:
            rows = select(method, count, probabilities=chances, seed=seed)
        else:
            raise InputError(f'{self.source.place} select = "{method}" needs a model that gives probabilities.')
        drawn, self.wanted = table.take(rows), self.wanted - count
        if not rules.sorts_by_label:
            needed = self.view.counts.needed(rules.classify(drawn, self.source), rules.sizes(drawn), missing)
            # The smallest order is paid for anyway.
            needed[np.flatnonzero(~needed)[: max(labeller.terms.min_order - needed.sum(), 0)]] = True
            drawn = drawn.filter(needed)
        self.chosen = drawn.combine_chunks()

    def _could_count(self, table: pa.Table, missing: np.ndarray) -> np.ndarray:
        """A label is not bought for a record that no label could put in a group or pool that is short."""
        rules, label = self.view.rules, self.view.spec.data.label or ""
        if not rules.sorts_by_label:
            return np.append(missing > 0, False)[rules.classify(table, self.source)].any(axis=1)
        listed = [
            text
            for each in rules.all_sets
            for column in each.listed
            if values.find_column([column.column], label)
            for text in column.texts
        ]
        conditions = [*rules.pool_rules.values(), *(each.condition for each in rules.all_sets if each.condition)]
        if (
            any(values.find_column(condition.columns, label) for condition in conditions)
            or len(listed) > MOST_LABELS_TRIED
        ):
            return np.ones(len(table), bool)
        groups = [
            rules.classify(with_column(table, label, pa.repeat(text, len(table))), self.source) for text in set(listed)
        ]
        return np.append(missing > 0, False)[np.hstack(groups)].any(axis=1)

    def _label_here(self, records: pa.Table) -> tuple[str, pa.Table]:
        """Use the label that came with the record and was withheld, or the current model's."""
        spec, name, supplied = (
            self.source.spec,
            self.source.name,
            has_value(records, WITHHELD, self.view.rules.known_labels),
        )
        if spec.labeller == "model" or (spec.kind == "autolabelled" and not supplied.any()):
            labels, chances = self.model.predict(records)
            if chances is None and spec.threshold:
                raise InputError(f"[sources.{name}] threshold needs a model that gives probabilities.")
            columns = {"label": labels} | ({} if chances is None else {"confidence": chances.max(axis=1)})
            return self.model.name, pa.table({RECORD: records[RECORD], **columns})
        if WITHHELD not in records.column_names:
            raise InputError(f"[sources.{name}]: its records come without labels to buy, so it needs a labeller.")
        sure = values.find_column(records.column_names, "confidence") if spec.kind == "autolabelled" else None
        columns = {"label": records[WITHHELD], "error": pa.repeat("it came without a label", len(records))}
        return name, pa.table({RECORD: records[RECORD], **columns, **({"confidence": records[sure]} if sure else {})})
