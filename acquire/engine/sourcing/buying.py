"""Lets the sampler order until nothing is missing, or nothing more can be bought."""

from collections.abc import Callable

import numpy as np

from acquire.engine.orders.desk import Desk, Receipt
from acquire.engine.orders.vendor import Offer
from acquire.engine.sourcing.labelling import Labelling
from acquire.engine.sourcing.market import NANO, Market
from acquire.strategy import find_sampler, make_sampler


class Buyer:
    def __init__(self, market: Market, desk: Desk, labelling: Labelling, pause: Callable[[], list[Receipt]]) -> None:
        """`pause` is called after each set of orders. It raises to stop, and returns what slow orders brought."""
        self.market, self.desk, self.labelling, self.pause = market, desk, labelling, pause
        self.state, self.tally = market.state, market.tally
        self.method = find_sampler(self.state.spec.strategy.sampler, self.state.loaded.folder)
        self.unaffordable: set[Offer] = set()

    def fill(self) -> str:
        """Returns why it stopped short, or nothing."""
        self.unaffordable.clear()
        while self.tally.missing.any():
            missing, orders = self.tally.missing.sum(), self.desk.journal.next_order
            reason = self._sample()
            # A sampler does not hear of refunds, so it may think that the budget has ended when it has not.
            may_have_refunds = "budget" in reason and self.desk.journal.next_order > orders
            if reason and self.tally.missing.sum() == missing and not may_have_refunds:
                return reason
        return ""

    def _sample(self) -> str:
        """Run one sampler, until it stops with a reason or the market changes under it."""
        market, state = self.market, self.state
        self.desk.journal.commit()
        problem = market.problem(market.missing(caution=0.5))
        problem["supply"][[market.index[offer] for offer in self.unaffordable]] = 0
        if not problem["needs"].any():
            return "No source can supply any more of what is short."
        seed = state.spec.seed + self.desk.journal.next_order
        sampler = make_sampler(self.method, **problem, budget=state.left * NANO, seed=seed)
        for source, offer in enumerate(market.offers):
            for spell in offer.spells:
                sampler.recall(source, *spell)
        outlook, is_open = self._outlook(), self.tally.missing > 0
        while (wanted := np.asarray(sampler.ask())).any():
            receipts = self._order([(market.offers[source], int(wanted[source])) for source in np.flatnonzero(wanted)])
            for receipt in receipts:
                market.record(receipt)
                sampler.tell(market.index[receipt.offer], receipt.queries, receipt.hits, receipt.duplicates)
            if not (missing := self.tally.missing > 0).any():
                return ""
            if (missing != is_open).any():
                is_open = missing
                for source in np.flatnonzero(~market.possible[:, is_open].any(axis=1)).tolist():
                    sampler.close(source)
            is_stale = state.spec.strategy.sampler == "auto" and market.recount_if_stale()
            if is_stale or self._outlook() != outlook:
                return ""
        return (
            "The budget does not cover another useful order."
            if self.unaffordable
            else sampler.reason or "The sampler stopped."
        )

    def _order(self, wanted: list[tuple[Offer, int]]) -> list[Receipt]:
        placed = self.desk.journal.next_order
        receipts = self.desk.order([(offer, count) for offer, count in wanted if not offer.vendor.labeller])
        receipts += self.pause()
        for offer, count in wanted:
            if offer.vendor.labeller:
                receipts += self.labelling.buy(offer, count)
        if self.desk.journal.next_order == placed:
            self.unaffordable.update(offer for offer, _ in wanted)
        return [self.labelling.credit(receipt) for receipt in receipts]

    def _outlook(self) -> tuple[object, ...]:
        """What a sampler was told at its start, and cannot be told again."""
        tiers = [vendor.prices.tier(vendor.bought) for vendor in self.state.vendors if len(vendor.prices.starts) > 1]
        return self.desk.standing.changes, len(self.unaffordable), tiers
