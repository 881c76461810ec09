"""The goal of filling each group's count."""

from dataclasses import replace

import numpy as np

from acquire.core.errors import listed
from acquire.engine.buying.quotes import blank_quote, purchase_quote, shortfall
from acquire.engine.goals.base import Goal
from acquire.engine.goals.margins import cells_to_fill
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
        return (
            next((reason for reason in self.endings if reason in WHY), None) if self.market.missing({}).any() else None
        )

    def next_step(self, barred: frozenset[str] = frozenset()) -> Step:
        market, missing = self.market, self.market.missing({})
        if not missing.any() and not set(self.endings) & WHY.keys() and (cells := cells_to_fill(market)):
            step = self.buy("counts", {}, barred, cells)
            quote = replace(step.quote, reason="Each margin is met, but they cannot yet be met together.")
            return replace(step, quote=quote, is_for_margins=True)
        if not missing.any():
            return Stop(StopReason.MET, quote=blank_quote(market, "none"))
        if lacking := self.lacking():
            return shortfall(market, StopReason.SUPPLY, lacking)
        if failure := self.failure:
            return shortfall(market, failure, WHY[failure])
        if (
            not any(option.source.name not in barred and market.supply(option) for option in market.options)
            and not market.accounts.open
        ):
            return shortfall(market, StopReason.SUPPLY, WHY[StopReason.SUPPLY])
        return self.buy("counts", {}, barred)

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
        missing = market.missing(own, with_counts, cells or {})
        if StopReason.NEEDS_SLOW_SOURCE not in self.endings:
            without = market.not_worth_waiting(market.in_records(missing), without)
        return Buy(
            purchase_quote(market, action, missing, without, barred), own, cells or {}, with_counts, without, barred
        )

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
