"""Buys unlabelled records, chooses among them, and has the chosen ones labelled."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.errors import InputError
from acquire.engine.buying.market import Market
from acquire.engine.buying.trial import FIRST_ORDER
from acquire.engine.orders.dispatcher import OrderDispatcher, PricedOrder
from acquire.engine.scoring.current_model import CurrentModel
from acquire.ledger.record_store import RECORD
from acquire.records.columns import WITHHELD, has_value, with_column
from acquire.strategies.selectors import select
from acquire.vendors.live_source import OrderOption

LEAST_CHOICE = 25
MOST_LABELS_TRIED = 100


class Labelling:
    """Works through some queries to a source whose records are labelled later. A query is one record looked at."""

    def __init__(self, option: OrderOption, market: Market, dispatcher: OrderDispatcher, model: CurrentModel) -> None:
        self.option, self.labeller, self.source = option, option.parties[1], option.source.rules
        self.view, self.dispatcher, self.model = market.view, dispatcher, model
        self.candidates = market.candidates[self.source.name]
        self.begin(0)
        self.chosen = self.candidates.table[:0]  # to be sent
        self.passed_over: list[pa.Table] = []  # no group or pool needed them in this purchase

    def begin(self, queries: int) -> None:
        self.wanted, self.has_moved = queries, False

    @property
    def is_active(self) -> bool:
        return bool(self.wanted or len(self.chosen))

    def next_order(self, missing: np.ndarray, money: int) -> PricedOrder | None:
        """For more records, or for the next labels. If there is none, the work has ended."""
        spec, labeller = self.source.spec, self.labeller.source
        while self.wanted and not len(self.chosen) and self.labeller.is_open:
            count = min(self.wanted, self._most_at_once())
            # The choice stays as wide as `candidates` says over the whole campaign; what was not chosen is still there.
            spare = math.ceil((spec.records_per_label - 1) * (labeller.account.bought + count))
            lacking = count + spare - self.candidates.count
            can_buy = lacking > 0 and self.option.is_open
            if can_buy and (order := self.dispatcher.price(self.option, max(lacking, spec.min_order), money)):
                self.has_moved = True
                return order
            if not self.candidates.count:
                break
            self._choose(count, missing)
        can_send = len(self.chosen) and self.labeller.is_open
        order = self.dispatcher.price(self.labeller, len(self.chosen), money, self.chosen) if can_send else None
        if not order or order.records is None:
            self.candidates.add(self.chosen)
            self.wanted, self.chosen = 0, self.chosen[:0]
            return None
        self.chosen, self.has_moved = self.chosen[order.count :], True
        return order if labeller.connector else replace(order, labels=self._label_here(order.records))

    def end(self) -> None:
        for table in [self.chosen, *self.passed_over]:
            self.candidates.add(table)

    def _most_at_once(self) -> int:
        """Few records are bought until the labeller has been seen to work, where a small order costs no fee or wait."""
        labeller, parties = self.labeller.source, self.option.parties
        is_tried = self.source.spec.trial and labeller.connector and not self.candidates.has_labels
        if is_tried and not any(party.source.is_slow or party.prices.fee for party in parties):
            return max(FIRST_ORDER, labeller.terms.min_order)
        return self.wanted

    def _choose(self, count: int, missing: np.ndarray) -> None:
        method, labeller, table = self.source.spec.select, self.labeller.source, self.candidates.table
        count, seed = min(count, len(table)), self.view.spec.seed + len(self.view.facts.orders)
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
            raise InputError(
                f'[sources.{self.source.name}] select = "{method}" needs a model that gives probabilities.'
            )
        drawn, self.wanted = self.candidates.take(rows), self.wanted - count
        useful = self._could_count(drawn, missing)
        if useful.any():  # the smallest order is paid for anyway
            useful[np.flatnonzero(~useful)[: max(labeller.terms.min_order - useful.sum(), 0)]] = True
        self.chosen = drawn.filter(useful).combine_chunks()
        if not useful.all():
            self.passed_over.append(drawn.filter(~useful))
            self.has_moved = True
            self.view.history[self.source.name, None].add(int((~useful).sum()), np.zeros(len(missing), np.int64), 0)

    def _could_count(self, table: pa.Table, missing: np.ndarray) -> np.ndarray:
        """A label is not bought for a record that no label could put in a group or pool that is short."""
        rules, label = self.view.rules, self.view.spec.data.label or ""
        if not rules.sorts_by_label:
            return self.view.counts.needed(rules.classify(table, self.source), rules.sizes(table), missing)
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
