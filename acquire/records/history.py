"""What each source's queries have brought, which is all that a sampler learns from."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from acquire.ledger.facts import OUTCOMES, OrderRow, Outcome

MOST_STRETCHES = 32
HistoryKey = tuple[str, str | None]  # a source, and what its orders were targeted at


class OrderHistory:
    """What one way of ordering has brought: in all, and in a few stretches, from which a sampler can see drift."""

    def __init__(self, width: int) -> None:
        self.queries, self.hits, self.duplicates = 0, np.zeros(width, np.int64), 0
        self.stretches: list[tuple[int, np.ndarray, int]] = []  # queries, hits and duplicates, oldest first

    def add(self, queries: int, hits: np.ndarray, duplicates: int) -> None:
        self.queries, self.hits, self.duplicates = (
            self.queries + queries,
            self.hits + hits,
            self.duplicates + duplicates,
        )
        self.stretches.append((queries, hits, duplicates))
        if len(self.stretches) > MOST_STRETCHES:  # the two smallest neighbours become one
            at = min(range(MOST_STRETCHES), key=lambda at: self.stretches[at][0] + self.stretches[at + 1][0])
            one, two = self.stretches[at : at + 2]
            self.stretches[at : at + 2] = [(one[0] + two[0], one[1] + two[1], one[2] + two[2])]


class HistoryReplay:
    """Sums a ledger's orders into stretches."""

    def __init__(self, orders: list[OrderRow], width: int) -> None:
        by_key, self.keys = defaultdict(list), list[HistoryKey]()
        for order in orders:
            if order.task != "labels" and order.delivered:
                by_key[order.source, order.target].append(order.number)
        self.stretch = np.zeros(len(orders), np.int64)  # of each order, from 1; 0 for none
        for key, numbers in by_key.items():
            for some in np.array_split(numbers, min(len(numbers), MOST_STRETCHES)):
                self.keys.append(key)
                self.stretch[some] = len(self.keys)
        self.delivered = np.array([order.delivered for order in orders])
        self.hits = np.zeros((len(self.keys) + 1, width + 1), np.int64)

    def add_hits(self, groups: np.ndarray, orders: np.ndarray) -> None:
        """For new records: the groups of each, and the order that it came with."""
        places = self.stretch[orders, None] * self.hits.shape[1] + groups + 1
        self.hits += np.bincount(places.ravel(), minlength=self.hits.size).reshape(self.hits.shape)

    def leave_out(self, orders: np.ndarray) -> None:
        """For records that show nothing yet: the order that each came with."""
        np.subtract.at(self.delivered, orders, 1)

    def stretches(self, outcomes: np.ndarray) -> Iterator[tuple[HistoryKey, int, np.ndarray, int]]:
        """Each one's queries, hits and duplicates, given how many records of each order had each outcome."""
        telling = outcomes[:, Outcome.OWNED_BEFORE] < self.delivered  # a run of owned records says nothing of the rest
        queries, duplicates = (
            np.bincount(self.stretch, counts * telling, len(self.hits))[1:].astype(int).tolist()
            for counts in (self.delivered, outcomes[:, OUTCOMES["duplicate"]].sum(axis=1))
        )
        return (each for each in zip(self.keys, queries, self.hits[1:, 1:], duplicates, strict=True) if each[1])
