"""What each source's queries have brought, which is all that a sampler learns from."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from acquire.ledger.facts import OUTCOMES, OrderRow, Outcome

MOST_STRETCHES = 32
HistoryKey = tuple[str, str | None]  # a source, and what its orders were targeted at


class Stretch(NamedTuple):
    queries: int
    hits: np.ndarray
    duplicates: int

    def plus(self, other: "Stretch") -> "Stretch":
        return Stretch(self.queries + other.queries, self.hits + other.hits, self.duplicates + other.duplicates)


class OrderHistory:
    """What one way of ordering has brought: in all, and in a few stretches, from which a sampler can see drift.

    Each stretch but the last has the same number of orders, so a run and a replay of it make the same ones.
    """

    def __init__(self, width: int) -> None:
        self.queries, self.hits, self.duplicates = 0, np.zeros(width, np.int64), 0
        self.orders = 0
        self.stretches: list[Stretch] = []  # oldest first

    def add(self, queries: int, hits: np.ndarray, duplicates: int) -> None:
        """One order."""
        new, span = Stretch(queries, hits, duplicates), orders_in_stretch(self.orders + 1)
        if span > orders_in_stretch(self.orders):
            self.stretches = list(map(Stretch.plus, self.stretches[::2], self.stretches[1::2]))
        self.stretches.append(self.stretches.pop().plus(new) if self.orders % span else new)
        self._count(new, 1)

    def add_stretch(self, stretch: Stretch, orders: int) -> None:
        self.stretches.append(stretch)
        self._count(stretch, orders)

    def _count(self, stretch: Stretch, orders: int) -> None:
        self.queries, self.hits, self.duplicates = stretch.plus(Stretch(self.queries, self.hits, self.duplicates))
        self.orders += orders


def orders_in_stretch(orders: int) -> int:
    """The least power of two that makes few enough stretches of so many orders."""
    return 1 << (max(orders - 1, 0) // MOST_STRETCHES).bit_length()


class HistoryReplay:
    """Sums a ledger's orders into stretches."""

    def __init__(self, orders: list[OrderRow], width: int) -> None:
        by_key, self.keys = defaultdict(list), list[HistoryKey]()
        for order in orders:
            if order.task != "labels" and order.delivered:
                by_key[order.source, order.target].append(order.number)
        self.stretch = np.zeros(len(orders), np.int64)  # of each order, from 1; 0 for none
        for key, numbers in by_key.items():
            span = orders_in_stretch(len(numbers))
            for first in range(0, len(numbers), span):
                self.keys.append(key)
                self.stretch[numbers[first : first + span]] = len(self.keys)
        self.delivered = np.array([order.delivered for order in orders])
        self.hits = np.zeros((len(self.keys) + 1, width + 1), np.int64)

    def add_hits(self, groups: np.ndarray, orders: np.ndarray) -> None:
        """For new records: the groups of each, and the order that it came with."""
        places = self.stretch[orders, None] * self.hits.shape[1] + groups + 1
        self.hits += np.bincount(places.ravel(), minlength=self.hits.size).reshape(self.hits.shape)

    def leave_out(self, orders: np.ndarray) -> None:
        """For records that show nothing yet: the order that each came with."""
        np.subtract.at(self.delivered, orders, 1)

    def stretches(self, outcomes: np.ndarray) -> Iterator[tuple[HistoryKey, Stretch, int]]:
        """Each one with the number of its orders, given how many records of each order had each outcome."""
        telling = outcomes[:, Outcome.OWNED_BEFORE] < self.delivered  # a run of owned records says nothing of the rest
        queries, duplicates = (
            np.bincount(self.stretch, counts * telling, len(self.hits))[1:].astype(int).tolist()
            for counts in (self.delivered, outcomes[:, OUTCOMES["duplicate"]].sum(axis=1))
        )
        stretches = map(Stretch, queries, self.hits[1:, 1:], duplicates)
        return zip(self.keys, stretches, np.bincount(self.stretch, minlength=len(self.hits))[1:].tolist(), strict=True)
