"""Asks before money is spent, and again before the approved amount is passed."""

import math
from collections.abc import Callable

from acquire.core.money import from_nanos
from acquire.engine.quote import Quote
from acquire.engine.state import State
from acquire.engine.stops import Waiting
from acquire.engine.watcher import Watcher

FIRST_LOOK = 0.1  # of the budget, approved at a time while the cost is unknown
CENT = 10**7


class Approval:
    def __init__(self, state: State, watcher: Watcher, yes: bool) -> None:
        self.state, self.watcher = state, watcher
        self.approved = state.budget if yes else 0  # the most that spent and committed may come to

    def begin(self, quote: Quote) -> None:
        """Before a purchase: what it is likely to cost must be approved."""
        self.watcher.quote(quote)
        cost = quote.get("cost_now", quote["cost"])
        self.require(1 if cost is None else math.ceil(float(cost) * 1e9), lambda: quote)

    def require(self, nanos: int, quote: Callable[[], Quote]) -> None:
        """Get approval to commit this much more, unless it has been given already."""
        state, used = self.state, self.state.spent + self.state.committed
        if not min(nanos, state.left) or used + min(nanos, state.left) <= self.approved:
            return
        asked = quote()
        if asked["cost_high"] is None:
            high = max(FIRST_LOOK * state.budget, float(asked["cost_low"] or 0) * 1e9)
        else:
            high = float(asked["cost_high"]) * 1e9 + CENT / 2  # the quote is rounded
        most = min(math.ceil(max(high, nanos) / CENT) * CENT, state.left)
        if not self.watcher.approve(from_nanos(most), asked):
            raise Waiting("Waiting for approval. Answer yes on a terminal, or pass --yes to approve up to the budget.")
        self.approved = used + most
