"""Buys unlabelled records, chooses among them, and has the chosen ones labelled."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.errors import InputError
from acquire.engine.orders.desk import Desk, Receipt
from acquire.engine.orders.line import Reply
from acquire.engine.orders.vendor import Offer
from acquire.engine.scoring.current import CurrentModel
from acquire.engine.stored import Stored
from acquire.records.columns import RECORD, WITHHELD
from acquire.records.intake import Origin, has_value
from acquire.sources.base import Delivery
from acquire.strategies.selectors import select

LEAST_CHOICE = 25


class Labelling:
    def __init__(self, desk: Desk, model: CurrentModel, pause: Callable[[], list[Receipt]]) -> None:
        self.desk, self.state, self.model, self.pause = desk, desk.state, model, pause
        self.sellers = {offer.vendor.labeller: offer for offer in self.state.offers if offer.vendor.labeller}

    def buy(self, offer: Offer, count: int) -> list[Receipt]:
        """Up to `count` more labelled records from this source."""
        vendor, origin = offer.vendor, offer.vendor.origin
        assert origin.spec and vendor.labeller
        labeller, stock = self.state.labellers[vendor.labeller], self._candidates(origin)
        # The choice stays as wide as `candidates` says over the whole campaign; what was passed over is still there.
        spare = (origin.spec.records_per_label - 1) * (vendor.labeller.bought + count)
        lacking = count + math.ceil(spare) - len(stock)
        while lacking > 0 and offer.is_open:
            receipts = self.desk.order([(offer, max(lacking, vendor.terms.min_order))])
            if not receipts:
                break
            lacking -= sum(receipt.queries for receipt in [*receipts, *self.pause()] if receipt.offer is offer)
        receipts, bought = [], vendor.labeller.bought
        while (left := count - (vendor.labeller.bought - bought)) > 0 and (found := self._label(labeller, left)):
            receipts += found
        return receipts

    def _label(self, labeller: Offer, count: int) -> list[Receipt]:
        """One choice of records, in as many orders as it takes."""
        vendor, model, receipts = labeller.vendor, self.state.spec.model, []
        assert vendor.origin.spec
        candidates = self._candidates(vendor.origin)
        if vendor.origin.spec.select != "random" and not (vendor.slow or model.run_cost or model.max_runs):
            # Where training is free and labels are quick, the model learns from each part before it chooses the next.
            count = min(count, max(LEAST_CHOICE, self.model.records // 3, vendor.terms.min_order))
        chosen = self._choose(candidates, count, vendor.origin)
        while len(chosen) and labeller.is_open:
            found = (
                self.desk.order([(labeller, len(chosen))], chosen)
                if vendor.line
                else self._label_here(labeller, chosen)
            )
            if not found:
                break
            receipts += [*found, *self.pause()]
            chosen = chosen.filter(~Stored(self.state).asked()[chosen[RECORD].to_numpy()])
        return receipts

    def credit(self, receipt: Receipt) -> Receipt:
        """To the sampler, a label is a query of the source whose record it is."""
        seller = self.sellers.get(receipt.offer.vendor)
        return replace(receipt, offer=seller) if seller else receipt

    def _candidates(self, origin: Origin) -> pa.Table:
        self.desk.journal.commit()
        stored = Stored(self.state)
        return stored.table(stored.candidates(origin))

    def _choose(self, candidates: pa.Table, count: int, origin: Origin) -> pa.Table:
        assert origin.spec
        method, seed = origin.spec.select, self.state.spec.seed + self.desk.journal.next_order
        if method == "random" or len(candidates) <= count or not self.model.records:
            rows = np.random.default_rng(seed).permutation(len(candidates))[:count]
        elif method == "k-centres":
            features, chosen = self.model.embed(candidates)
            rows = select(method, count, features=features, chosen=chosen, seed=seed)
        else:
            chances = self.model.predict(candidates)[1]
            if chances is None:
                raise InputError(f'[sources.{origin.name}] select = "{method}" needs a model that gives probabilities.')
            rows = select(method, count, probabilities=chances, seed=seed)
        return candidates.take(rows)

    def _label_here(self, labeller: Offer, records: pa.Table) -> list[Receipt]:
        """Use the label that came with the record and was kept aside, or the current model's."""
        origin = labeller.vendor.origin
        assert origin.spec
        supplied = has_value(records, WITHHELD)
        if origin.spec.labeller == "model" or (origin.kind == "autolabelled" and not supplied.any()):
            labels, chances = self.model.predict(records)
            if chances is None and origin.spec.threshold:
                raise InputError(f"[sources.{origin.name}] threshold needs a model that gives probabilities.")
            made_by, columns = (
                self.model.name,
                {"label": labels} | ({} if chances is None else {"confidence": chances.max(axis=1)}),
            )
        elif WITHHELD in records.column_names:
            sure = values.find_column(records.column_names, "confidence") if origin.kind == "autolabelled" else None
            made_by, columns = (
                origin.name,
                {"label": records[WITHHELD]} | ({"confidence": records[sure]} if sure else {}),
            )
        else:
            raise InputError(
                f"[sources.{origin.name}]: its records come without labels to buy, so it needs a labeller."
            )
        table, receipts = pa.table({RECORD: records[RECORD], **columns}), []
        for offer, entry in self.desk.place([(labeller, len(records))], records):
            self.desk.journal.commit()
            receipts.append(self.desk.settle(offer, entry, Reply("answered", Delivery(table)), made_by))
        self.desk.journal.commit()
        return receipts
