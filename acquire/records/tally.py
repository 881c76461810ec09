"""How much each group and pool has, and still needs."""

import math
from typing import Any

import numpy as np

from acquire.records.intake import Intake


class Tally:
    """One place for each group of the requirements, then one for each pool."""

    def __init__(self, intake: Intake) -> None:
        measure, self.groups = intake.measure, len(intake.groups)
        self.names = [*(group.name for group in intake.groups), *(f"pool {name}" for name in intake.pools)]
        self.need = np.zeros(len(self.names))  # in records or, where `by_size`, in the campaign's unit
        self.have = np.zeros(len(self.names))
        self.by_size = np.zeros(len(self.names), bool)
        self.records = np.zeros(len(self.names), np.int64)
        self.size = np.zeros(len(self.names))
        for number, (block, require) in enumerate(zip(intake.blocks, intake.spec.require, strict=True)):
            places, place = slice(*intake.starts[number : number + 2]), f"{block.place} count"
            self.by_size[places] = by_size = bool(measure.column) and not measure.is_records(require.count)
            self.need[places] = (measure.in_units if by_size else measure.records)(require.count, place)
        self.places: list[dict[str, Any]] = [
            {"group": group.name, "need": math.ceil(need)} | ({"unit": measure.unit} if by_size else {})
            for group, need, by_size in zip(intake.groups, self.need, self.by_size, strict=False)
        ]
        self.places += [{"pool": name} for name in intake.pools]

    @property
    def missing(self) -> np.ndarray:
        return np.maximum(self.need - self.have, 0)

    def hits(self, groups: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
        """How many of these records, or how much of their size, falls in each place."""
        weights = None if sizes is None else np.repeat(sizes, groups.shape[1])
        return np.bincount(groups.ravel() + 1, weights, len(self.names) + 1)[1:]

    def count(self, groups: np.ndarray, sizes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Count new usable records. Returns the hits, and which records were still needed when they came."""
        hits, missing = self.hits(groups), self.missing
        gained = hits
        if sizes is not None:
            size = self.hits(groups, sizes)
            gained = np.where(self.by_size, size, hits)
            self.size += size
        needed = np.append(missing > 0, False)[groups]
        for place in np.flatnonzero((missing > 0) & (gained > missing)):
            rows, block = np.nonzero(groups == place)
            amounts = sizes[rows] if sizes is not None and self.by_size[place] else np.ones(len(rows))
            needed[rows, block] = amounts.cumsum() - amounts < missing[place]
        self.have += gained
        self.records += hits
        return hits, needed.any(axis=1)
