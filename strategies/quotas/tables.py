"""Tables of crossed margins, of which only the cells that matter are kept. A cell is its place in each margin."""

import math
from typing import NamedTuple

import numpy as np

from acquire.strategies.samplers.arrays import Counts, Floats


class Table(NamedTuple):
    cells: Counts  # [cell, margin], each once
    amounts: Floats

    @classmethod
    def empty(cls, margins: int) -> "Table":
        return cls(np.zeros((0, margins), np.int64), np.zeros(0))

    @classmethod
    def of(cls, cells: Counts, amounts: Floats | None = None) -> "Table":
        """The sum for each cell that stands in the list."""
        distinct, places = distinct_cells(cells)
        return cls(distinct, np.bincount(places, amounts, len(distinct)).astype(float))

    def plus(self, other: "Table") -> "Table":
        return Table.of(np.vstack([self.cells, other.cells]), np.append(self.amounts, other.amounts))

    def at(self, cells: Counts) -> Floats:
        """The amounts of these cells."""
        distinct, places = distinct_cells(np.vstack([self.cells, cells]))
        return np.bincount(places[: len(self.cells)], self.amounts, len(distinct))[places[len(self.cells) :]].astype(
            float
        )

    def margins(self, shape: tuple[int, ...]) -> list[Floats]:
        columns = zip(self.cells.T, shape, strict=True)
        return [np.bincount(places, self.amounts, size).astype(float) for places, size in columns]


def distinct_cells(cells: Counts) -> tuple[Counts, Counts]:
    """Each cell once, in order, and where each row of the list is among them."""
    codes = np.zeros(len(cells), np.int64)
    for column in cells.T:
        size = int(column.max(initial=0)) + 1
        if int(codes.max(initial=0)) * size >= 2**62:
            codes = np.unique(codes, return_inverse=True)[1]
        codes = codes * size + column
    _, first, places = np.unique(codes, return_index=True, return_inverse=True)
    return cells[first].astype(np.int64), places


def every_cell(shape: tuple[int, ...]) -> Counts:
    return np.indices(shape).reshape(len(shape), -1).T


def independent(margins: list[Floats], most: float, rng: np.random.Generator) -> Table:
    """The product of these margins, each of which adds up to 1. Past `most` cells, a sample that stands for it."""
    shape = tuple(map(len, margins))
    if math.prod(shape) <= most:
        cells = every_cell(shape)
        return Table(cells, np.prod([shares[places] for shares, places in zip(margins, cells.T, strict=True)], axis=0))
    each, parts = _draws_for_each(shape, most), []
    for fixed, shares in enumerate(margins):
        cells = np.column_stack([rng.choice(len(other), each * len(shares), p=other) for other in margins])
        cells[:, fixed] = np.repeat(np.arange(len(shares)), each)
        parts.append((cells, np.repeat(shares, each) / each / len(shape)))
    return Table.of(*map(np.concatenate, zip(*parts, strict=True)))


def thinned(table: Table, shape: tuple[int, ...], most: float, rng: np.random.Generator) -> Table:
    """Past `most` cells, a sample that stands for the table, in which a rare value of a margin has its part too."""
    if len(table.cells) <= most:
        return table
    parts = [table.amounts / margin[places] for margin, places in zip(table.margins(shape), table.cells.T, strict=True)]
    chances = np.minimum(np.sum(parts, axis=0) * _draws_for_each(shape, most), 1)
    kept = rng.random(len(chances)) < chances
    return Table(table.cells[kept], (table.amounts / chances)[kept])


def staircase(margins: list[Floats]) -> Counts:
    """A few cells from which a table with these margins can be made.

    >>> staircase([np.array([3, 1]), np.array([2, 2])]).tolist()
    [[0, 0], [0, 1], [1, 1]]
    """
    ends = [np.cumsum(margin) for margin in margins]
    starts = np.unique(np.concatenate([[0], *ends]))
    starts = starts[starts < min(each[-1] for each in ends)]
    return np.column_stack([np.searchsorted(each, starts, "right") for each in ends])


def evened(table: Table, shape: tuple[int, ...]) -> Table:
    """A table of whole records with the same margins, in which no margin depends on another.

    The cheapest table is seldom a sample that anybody wants: it may have only young women and old men.

    >>> evened(Table(np.array([[0, 0], [1, 1]]), np.array([20.0, 20.0])), (2, 2)).amounts
    array([10., 10., 10., 10.])
    """
    cells = np.zeros((round(table.amounts.sum()), 0), np.int64)
    for margin in table.margins(shape):
        counts = margin.round().astype(np.int64)
        # Each value is dealt out at even steps along the records, which are in the order of the margins so far.
        steps = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
        cells = np.column_stack([cells, np.repeat(np.arange(len(counts)), counts)[np.argsort(steps, kind="stable")]])
        cells = cells[np.lexsort(cells.T[::-1])]
    return Table.of(cells)


def _draws_for_each(shape: tuple[int, ...], most: float) -> int:
    return max(int(most // sum(shape)), 2)
