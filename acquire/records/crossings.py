"""Margins that must be met together. Each may be met by records that cannot meet both: all the old may be men."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from acquire.records.groups import GroupLayer, GroupSet, joint_group
from acquire.sources.base import Group
from acquire.strategies.quotas.tables import Table


class Crossing:
    """Sets of groups that divide the same records. A cell is one group of each, such as women of 18-34."""

    def __init__(self, margins: list[GroupSet], layers: Sequence[GroupLayer]) -> None:
        self.margins, self.shape = margins, tuple(len(margin.groups) for margin in margins)
        self.layers = [next(at for at, layer in enumerate(layers) if margin in layer.sets) for margin in margins]
        self.starts = np.array([margin.start for margin in margins])
        self.indices = np.concatenate([np.arange(margin.start, margin.stop) for margin in margins])  # of its groups
        self.by_size = margins[0].quota.by_size
        columns = [column for margin in margins for column in margin.quota.columns]
        self.has_every_cell = len(set(columns)) == len(columns)  # margins that share a column may contradict each other

    @property
    def needs(self) -> list[np.ndarray]:
        return [np.array(margin.quota.needs, float) for margin in self.margins]

    def cells_of(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these records are in a cell, and the cell of each that is."""
        cells = groups[:, self.layers].astype(np.int64) - self.starts
        is_in = ((cells >= 0) & (cells < self.shape)).all(axis=1)
        return is_in, cells[is_in]

    def cells_named(self, groups: Sequence[Group]) -> np.ndarray:
        """The cell of each of these groups that names one."""
        cells = [[margin.place_of(group) for margin in self.margins] for group in groups]
        return np.array([cell for cell in cells if None not in cell], np.int64).reshape(-1, len(self.margins))

    def group(self, cell: Sequence[int]) -> Group:
        return joint_group([margin.groups[place] for margin, place in zip(self.margins, cell, strict=True)])


class CellCounts:
    """What is held in each cell of one crossing."""

    def __init__(self, crossing: Crossing) -> None:
        self.crossing, empty = crossing, Table.empty(len(crossing.shape))
        self.held = empty  # in the unit of its needs
        self.records_from: defaultdict[int, Table] = defaultdict(lambda: empty)  # by the number of their source
        self._table_for: tuple[Table | None, Table, np.ndarray] = (None, empty, np.zeros(0))

    def add(self, groups: np.ndarray, sizes: np.ndarray | None, owners: np.ndarray | None) -> None:
        is_in, cells = self.crossing.cells_of(groups)
        if not len(cells):
            return
        self.held = self.held.plus(
            Table.of(cells, sizes[is_in] if self.crossing.by_size and sizes is not None else None)
        )
        if owners is not None:
            for owner in np.unique(owners[is_in]).tolist():
                self.records_from[owner] = self.records_from[owner].plus(Table.of(cells[owners[is_in] == owner]))

    def fullest(self) -> tuple[Table, np.ndarray]:
        """The most of what is held that fits within every margin, and what each of their groups then lacks."""
        from acquire.strategies.quotas.problem import Quotas
        from acquire.strategies.quotas.programme import cheapest

        if self._table_for[0] is not self.held:
            crossing, held = self.crossing, self.held
            quotas = Quotas.crossed(crossing.needs, held.cells, held.amounts, not crossing.by_size)
            plan = cheapest(quotas, [])
            if not (crossing.by_size or plan.short.any() or np.allclose(plan.used, plan.used.round(), rtol=0)):
                plan = cheapest(quotas, [], in_whole_records=True)
            self._table_for = held, Table(held.cells, plan.used), plan.short
        return self._table_for[1:]


def find_crossings(sets: list[GroupSet], layers: Sequence[GroupLayer]) -> list[Crossing]:
    """One for each requirement with several margins of one total."""
    by_place = itertools.groupby((each for each in sets if each.quota.total), lambda each: each.quota.place)
    return [Crossing(margins, layers) for _, alike in by_place if len(margins := list(alike)) > 1]
