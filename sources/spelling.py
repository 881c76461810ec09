"""A source's `rename` and `values`, for a connector that must speak of a group in the vendor's own words."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.core.values import find_column, fold
from acquire.core.values.text import spell
from acquire.sources.base import Group


class Spelling:
    def __init__(self, rename: dict[str, str] | None, values: dict[str, dict[str, Any]] | None) -> None:
        self.their_names = {ours: theirs for theirs, ours in (rename or {}).items()}
        self.values = values or {}

    def their_column(self, names: Iterable[str], ours: str) -> str | None:
        renamed = find_column(self.their_names, ours)
        return find_column(names, self.their_names[renamed] if renamed else ours)

    def their_value(self, column: str, ours: Any) -> Any:
        return next((theirs for theirs, value in self._mapping(column).items() if folded(value) == folded(ours)), ours)

    def our_value(self, column: str, theirs: Any) -> Any:
        return next((ours for value, ours in self._mapping(column).items() if folded(value) == folded(theirs)), theirs)

    def _mapping(self, column: str) -> dict[str, Any]:
        return self.values.get(find_column(self.values, column) or "", {})


def in_group(table: pa.Table, group: Group) -> np.ndarray:
    """Which rows count toward a group: by the campaign's own test, or without one by its values as they are spelt."""
    if group.fits:
        return np.asarray(group.fits(table), bool)
    fits = np.ones(len(table), bool)
    for name, wanted in group.values.items():
        column = find_column(table.column_names, name)
        cells = table[column].to_pylist() if column else [None] * len(table)
        fits &= np.array([folded(cell) == folded(wanted) for cell in cells], bool)
    return fits


def folded(value: Any) -> str:
    return fold(spell(value) or "")
