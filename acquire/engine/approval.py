"""Asks before money is spent, and again before the approved amount is passed. Each approval goes in the ledger."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import cast

from acquire.core import results
from acquire.core.errors import InputError
from acquire.core.money import from_nanos, to_nanos
from acquire.core.watcher import Watcher
from acquire.engine.steps import Buy, Label, Quote, Stop, StopReason, Train
from acquire.ledger.database import now, user_name
from acquire.ledger.facts import OrderRow
from acquire.records.open_ledger import OpenLedger

FIRST_LOOK = 0.1  # of the budget, approved at a time while the cost is unknown
CENT = 10**7


Ask = Callable[[Decimal, results.Quote], bool]


class Approval:
    """It covers only what is ordered after it, in this run. Money that an earlier order frees is not approved."""

    def __init__(self, opened: OpenLedger, watcher: Watcher, yes: bool, approve: Decimal | Ask | None) -> None:
        """`yes` approves up to the budget. `approve`, an amount or a function to ask, is the narrower and wins."""
        self.opened, self.accounts, self.watcher = opened, opened.accounts, watcher
        self.ask = approve if callable(approve) else watcher.approve
        self.is_fixed = isinstance(approve, Decimal)
        self.asks = callable(approve) or (approve is None and not yes)
        self.slow_sources: set[str] = set()  # that a quote of this run has named
        self.most: float  # that `_at_stake` may come to
        self.earlier: list[OrderRow]
        self._allow(0)
        if isinstance(approve, Decimal):
            self._grant("--approve", min(to_nanos(approve), max(self.accounts.budget - self.accounts.spent, 0)))
        elif not self.asks:
            self._grant("--yes", self.accounts.left)
            self.most = math.inf

    @property
    def left(self) -> int:
        return int(max(min(self.most - self._at_stake(), self.accounts.left), 0))

    def carry_over(self, opened: OpenLedger) -> None:
        """The run goes on in the ledger opened anew. Of what others have freed, it gets what its own orders held."""
        own = {order.number for order in self.accounts.open.values() if order not in self.earlier}
        unused = self.most - self._at_stake() + sum(self.accounts.cost_of(self.accounts.open[number]) for number in own)
        self.opened, self.accounts = opened, opened.accounts
        self.earlier = [order for order in self.accounts.open.values() if order.number not in own]
        own_cost = sum(self.accounts.cost_of(opened.facts.orders[number]) for number in own)
        self.most = self._at_stake() + unused - own_cost

    def covers(self, nanos: float) -> bool:
        return min(nanos, self.accounts.left) <= self.left

    def before(self, step: Buy | Label | Train, more: int = 0) -> Stop | None:
        """Show a step's quote, and get its likely cost approved. An amount fixed in advance buys what it can."""
        quote = step.quote
        only_waits = isinstance(step, Label) and not quote.sources
        if not only_waits and (not isinstance(step, Train) or quote.cost_now):
            self.watcher.quote(_shown(quote))
        slow = {source["source"] for source in quote.sources if source["slow"]}
        if self.asks and not slow <= self.slow_sources:  # a yes to instant sources is no yes to a wait of days
            self._allow(0)
        self.slow_sources |= slow
        is_open_ended = quote.is_unknown or (self.is_fixed and not isinstance(step, Train))
        return self.require(more + (1 if is_open_ended else round(quote.cost_now * 1e9)), quote)

    def require(self, nanos: int, quote: Quote, show: bool = False) -> Stop | None:
        """For at least this much more. The question is for the top of the quote's range."""
        if self.covers(nanos):
            return None
        if show:
            self.watcher.quote(_shown(quote))
        high = quote.cost_high * 1e9
        if quote.is_unknown:  # once records have come, a high floor says only that some group has not been among them
            high = max(FIRST_LOOK * self.accounts.budget, 0 if self.accounts.spent else quote.cost_low * 1e9)
        most = min(math.ceil(round(max(high, nanos)) / CENT) * CENT, self.accounts.left)
        if self.is_fixed or not self._is_agreed(most, quote):
            ways = "Answer yes on a terminal, or pass --approve AMOUNT, or --yes for up to the budget."
            return Stop(StopReason.APPROVAL, f"Waiting for approval. {ways}", quote)
        self._grant("asked", most)
        return None

    def _is_agreed(self, most: int, quote: Quote) -> bool:
        answer = self.ask(from_nanos(most), _shown(quote))
        if answer not in (True, False, None):  # "no" and 5 are true to Python
            raise InputError(f"approve must answer True or False, but answered {answer!r:.60}. Nothing more was spent.")
        return bool(answer)

    def _at_stake(self) -> int:
        """All that is spent or committed, but for the orders that were open when the approval was given."""
        return self.accounts.spent + self.accounts.committed - sum(map(self.accounts.cost_of, self.earlier))

    def _allow(self, nanos: int) -> None:
        self.earlier = list(self.accounts.open.values())
        self.most = self._at_stake() + nanos

    def _grant(self, how: str, nanos: int) -> None:
        self._allow(nanos)
        self.opened.journal.add("approvals", now(), len(self.opened.facts.runs), user_name(), how, from_nanos(nanos))


def _shown(quote: Quote) -> results.Quote:
    return cast(results.Quote, quote.as_dict())
