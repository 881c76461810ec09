"""The goal of filling each group's count."""

from dataclasses import replace

import numpy as np

from acquire.core.errors import listed
from acquire.engine.buying.quotes import blank_quote, purchase_quote, shortfall
from acquire.engine.goals.base import Goal
from acquire.engine.steps import Buy, Step, Stop, StopReason
from acquire.records import spelling

WHY = {
    StopReason.BUDGET: "The budget does not cover another useful order.",
    StopReason.SUPPLY: "No source can supply any more of what is short.",
}


class CountsGoal(Goal):
    @property
    def failure(self) -> StopReason | None:
        """Why buying for the counts has stopped short in this run, if it has."""
        return next((reason for reason in self.endings if reason in WHY), None) if self.market.need() else None

    def next_step(self, barred: frozenset[str] = frozenset()) -> Step:
        market = self.market
        if not (need := market.need()):
            return Stop(StopReason.MET, quote=blank_quote(market, "none"))
        if lacking := self.lacking():
            return shortfall(market, StopReason.SUPPLY, lacking)
        if failure := self.failure:
            return shortfall(market, failure, WHY[failure])
        is_on_sale = any(market.source_supply(source) for source in market.sources if source.name not in barred)
        if not is_on_sale and not market.accounts.open:
            return shortfall(market, StopReason.SUPPLY, WHY[StopReason.SUPPLY])
        step = self.buy("counts", {}, barred)
        if need.missing.any():
            return step
        return replace(step, quote=replace(step.quote, reason="Each margin is met, but not yet all together."))

    def buy(
        self,
        action: str,
        own: dict[str, int],
        barred: frozenset[str] = frozenset(),
        cells: dict[int, int] | None = None,
        with_counts: bool = True,
    ) -> Buy:
        """The counts, as long as they can be bought, together with whatever brings the pools up to `own`."""
        market, with_counts, without = self.market, with_counts and not self.failure, barred
        quote = purchase_quote(market, action, market.need(own, with_counts, cells or {}), barred)
        if StopReason.NEEDS_SLOW_SOURCE not in self.endings:  # a wait that the quote does not show gets a new quote
            slow = {option.source.name for option in market.options if market.is_slow(option)}
            without |= slow - {source["source"] for source in quote.sources}
        return Buy(quote, own, cells or {}, with_counts, without, barred)

    def lacking(self) -> str:
        """Where all the sources are files, the groups that none of them has."""
        market, counts = self.market, self.market.counts
        if not all(source.file and not source.labeller for source in market.sources):
            return ""
        on_sale = sum((stock.stock.sum(axis=0) for stock in market.overlap.stocks), np.zeros(len(counts.names)))
        absent = np.flatnonzero((counts.missing > 0) & (counts.have == 0) & (on_sale == 0))
        if not len(absent):
            return ""
        hints = [
            f" {stock.source.name} has {column} = {spelling.describe_values(odd)}."
            for stock in market.overlap.stocks[:3]
            for column, odd in spelling.unfitting(market.rules.sets, stock.values()).items()
        ]
        names = listed([counts.names[index] for index in absent])
        ways = "Map a source's values with `values`, remove what cannot be had, or add a source."
        return f"No source has any of: {names}.{''.join(hints)} {ways}"
