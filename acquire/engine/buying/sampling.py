"""A sampler at work on a purchase. It is told at its start what can be ordered, and is replaced when that changes."""

from typing import NamedTuple

import numpy as np

from acquire.core.money import NANO
from acquire.engine.buying.market import Market
from acquire.engine.orders.receiver import Receipt
from acquire.strategies.samplers import Sampler, SamplerStop
from acquire.strategy import find_sampler, make_sampler
from acquire.vendors.live_source import OrderOption

STALE = 0.05  # the share of a file's stock of a group that may go to other sources before the sampler is told
SURE_TO_FOLLOW = 0.5  # of the queries that a source is likely to get in the rest of the purchase


class Availability(NamedTuple):
    busy: set[OrderOption]  # with an order open, or pausing
    closed: set[OrderOption]  # those, and the others that cannot be ordered from now
    health_changes: int


class ActiveSampler:
    """One sampler, with what it started from. There is none if nothing that is missing can be ordered."""

    def __init__(self, market: Market, missing: np.ndarray, availability: Availability) -> None:
        self.market, self.availability, spec = market, availability, market.view.spec
        self.wanted, self.first_missing, self.first_order = missing > 0, missing.sum(), len(market.view.facts.orders)
        self.stocks = [(stock, stock.stock.copy(), stock.withdrawn.copy()) for stock in market.overlap.stocks]
        self.sampler: Sampler | None = None
        needs, (busy, closed, _) = market.in_records(missing, caution=0.5), availability
        needs = np.ceil(needs - market.on_order() - 1e-9).clip(0).astype(np.int64)
        if busy:  # what is best left for their next orders is not bought elsewhere, if the money will reach them
            mix, cost = market.cheapest_mix(needs, closed - busy)
            if cost == np.inf or cost <= market.accounts.left * NANO:
                planned = np.where([option in busy for option in market.options], mix, 0)
                needs = np.floor(needs - planned @ market.likely_shares() + 1e-6).clip(0).astype(np.int64)
        if market.options and (problem := market.problem(needs, closed=closed))["needs"].any():
            # Its prices allow for lost orders, but the last of the budget is worth trying at the plain price.
            budget = market.accounts.left * NANO / min(source.reliability for source in market.by_name.values())
            method = find_sampler(spec.strategy.sampler, market.view.campaign.folder)
            self.sampler = make_sampler(method, **problem, budget=budget, seed=spec.seed + self.first_order)
            for index, option in enumerate(market.options):
                for stretch in market.history(option).stretches:
                    self.sampler.recall(index, *stretch)

    def ask(self, missing: np.ndarray) -> np.ndarray:
        """The next queries of each option."""
        if not self.sampler:
            return np.zeros(len(self.market.options), np.int64)
        if ((missing > 0) != self.wanted).any():
            self.wanted = missing > 0
            for index in np.flatnonzero(~self.market.possible[:, self.wanted].any(axis=1)).tolist():
                self.sampler.close(index)
        return self._several_at_once(np.array(self.sampler.ask()), missing)

    def _several_at_once(self, counts: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """A sampler asks for one order at a time. Where that is a full one, more go with it that are sure to follow."""
        market, mix = self.market, None
        for index in np.flatnonzero(counts).tolist():
            option = market.options[index]
            if option.source.width == 1 or option.source.is_slow or counts[index] < market.largest_order(option):
                continue
            if mix is None:
                needs = np.ceil(market.in_records(missing) - market.on_order()).clip(0).astype(np.int64)
                mix = market.cheapest_mix(needs, self.availability.closed)[0]
            counts[index] *= np.clip(SURE_TO_FOLLOW * mix[index] // counts[index], 1, option.source.width).astype(int)
        return counts

    def tell(self, receipt: Receipt) -> bool:
        """Whether it could be told of this delivery."""
        index = self.market.index.get(receipt.option)
        if not self.sampler or index is None or receipt.option in self.availability.closed:
            return False
        self.sampler.tell(index, receipt.queries, receipt.hits, receipt.duplicates)
        return True

    @property
    def lacks_money(self) -> bool:
        return self.sampler is not None and self.sampler.stopped is SamplerStop.BUDGET

    def may_be_wrong_to_stop(self, missing: np.ndarray) -> bool:
        """It does not hear of refunds, and it only guesses how many records an amount in units takes."""
        has_ordered = len(self.market.view.facts.orders) > self.first_order
        return missing.sum() < self.first_missing or (self.lacks_money and has_ordered)

    def is_stale(self, missing: np.ndarray) -> bool:
        return len(self.market.rules.sources) > 1 and any(
            ((stock.withdrawn - withdrawn > STALE * was) & (missing > 0)).any() for stock, was, withdrawn in self.stocks
        )
