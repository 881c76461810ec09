"""A source or labeller as the engine deals with it: its terms, and how things stand with it."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np

from acquire.campaign.prices import Tariff
from acquire.campaign.spec import Vendor as Terms
from acquire.core.money import to_nanos
from acquire.engine.orders.line import Line
from acquire.engine.orders.shelf import Shelf
from acquire.records.intake import Origin
from acquire.sources.base import Group, Source

LARGEST_ORDER = 100_000
MOST_SPELLS = 32


@dataclass(eq=False)
class Vendor:
    name: str
    origin: Origin
    terms: Terms
    prices: Tariff
    line: Line | None = None  # a connector; a built-in labeller has neither this nor a shelf
    shelf: Shelf | None = None
    labeller: "Vendor | None" = None
    is_labeller: bool = False
    limit: float = math.inf  # records, in all
    bought: int = 0  # records or labels paid for
    owed: int = 0  # spent and committed
    started: bool = False  # the setup fee has been paid
    metered: float = 0  # what its meter is likely to add to the price of a record
    answered: int = 0  # orders
    lost: int = 0  # orders in doubt
    failures: int = 0  # in a row
    columns: set[str] = field(default_factory=set)  # that its records have had in this run
    aside: str = ""  # why it gets no more orders in this run

    @property
    def task(self) -> str:
        return "labels" if self.is_labeller else "candidates" if self.labeller else "records"

    @property
    def tariff(self) -> Tariff:
        return replace(self.prices, setup=0) if self.started and self.prices.setup else self.prices

    @property
    def slow(self) -> bool:
        return bool(self.line and self.line.source.slow)

    @property
    def learns(self) -> bool:
        """Whether it is a generator that is shown the real records."""
        return self.line is not None and type(self.line.source).learn is not Source.learn

    @property
    def reliability(self) -> float:
        """The likely share of paid orders that arrive. A lost order says nothing of the vendor's groups."""
        return (self.answered + 4) / (self.answered + self.lost + 4)

    @property
    def supply(self) -> float:
        return max(self.limit - self.bought, 0)

    @property
    def allowance(self) -> float:
        """What its cap leaves."""
        return math.inf if self.terms.cap is None else to_nanos(self.terms.cap) - self.owed


def most_within(money: float, count: int, price: Callable[[int], float]) -> int:
    """The largest number, up to `count`, whose price is within `money`."""
    return count if price(count) <= money else bisect.bisect_right(range(1, count), money, key=price)


@dataclass(eq=False)
class Offer:
    """One way to buy, which the sampler sees as a source: a vendor's random draws, or its draws from one group."""

    vendor: Vendor
    group: Group | None = None
    cursor: str = "null"  # JSON
    received: int = 0
    empties: int = 0  # in a row
    sold_out: bool = False
    spells: list[tuple[int, np.ndarray, int]] = field(
        default_factory=list
    )  # queries, hits and duplicates, oldest first

    @property
    def group_name(self) -> str | None:
        return self.group.name if self.group else None

    @property
    def is_open(self) -> bool:
        vendor = self.vendor
        return not (self.sold_out or vendor.aside) and vendor.supply > 0

    @property
    def tariff(self) -> Tariff:
        tariff = self.vendor.tariff
        return replace(tariff, premium=0) if tariff.premium and not self.group else tariff

    def largest_order(self, budget: Decimal) -> int:
        """An order whose outcome may stay unknown is kept small enough to lose."""
        vendor, terms = self.vendor, self.vendor.terms
        source = vendor.line.source if vendor.line else None
        most = int(min(terms.max_order or LARGEST_ORDER, (source and source.max_order) or math.inf))
        if source and terms.max_order is None and not (source.slow and source.idempotent):
            share, fee, tariff = to_nanos(budget) / 20, vendor.prices.fee, replace(self.tariff, setup=0, fee=0)
            stake = max(share - fee, min(fee, share))
            most = most_within(stake, most, lambda n: tariff.worst_case(vendor.bought, n) + n * vendor.metered * 1e9)
        return max(most, terms.min_order)

    def remember(self, queries: int, hits: np.ndarray, duplicates: int) -> None:
        self.spells.append((queries, hits, duplicates))
        if len(self.spells) > MOST_SPELLS:  # the two smallest neighbours become one
            at = min(range(MOST_SPELLS), key=lambda at: self.spells[at][0] + self.spells[at + 1][0])
            one, two = self.spells[at : at + 2]
            self.spells[at : at + 2] = [(one[0] + two[0], one[1] + two[1], one[2] + two[2])]
