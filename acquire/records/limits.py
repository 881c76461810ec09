"""`most_per`: how much of one speaker, household or the like may count."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from acquire.campaign.sizes import RecordSize
from acquire.campaign.spec import DataSpec
from acquire.core import values
from acquire.core.errors import InputError
from acquire.core.hashing import hash_column, mix


@dataclass(frozen=True)
class Limit:
    column: str
    most: float
    by_size: bool  # `most` is in the campaign's unit, not in records


def read_limits(data: DataSpec, size: RecordSize) -> list[Limit]:
    limits = []
    for column, amount in data.most_per.items():
        place = f"[data] most_per.{column}"
        most, by_size = size.need(amount, place)
        if size.fixed and not size.is_records(amount):  # a need is rounded up to whole records, and a limit down
            most = int(size.in_units(amount, place) // size.fixed)
        if most <= 0:
            raise InputError(f"{place}: {amount} allows no record.")
        limits.append(Limit(column, most, by_size))
    return limits


def subjects_of(table: pa.Table, limits: list[Limit], scope: int) -> np.ndarray:
    """[record, limit]: a hash of whose record it is. Those that name nobody all count as one subject's.

    `scope` is the number of a source whose ids mean nothing elsewhere, or 0.
    """
    subjects = np.zeros((len(table), len(limits)), np.uint64)
    for at, limit in enumerate(limits):
        if name := values.find_column(table.column_names, limit.column):
            subjects[:, at] = hash_column(table[name], loose=True)
    return mix(subjects, scope) if limits else subjects


class SubjectTotals:
    """What has come of each subject. Once one's records pass a limit, none of its later ones counts."""

    def __init__(self, limits: list[Limit]) -> None:
        self.limits = limits
        self.totals: list[dict[int, float]] = [{} for _ in limits]

    def add(
        self, subjects: np.ndarray, sizes: np.ndarray | None, among: np.ndarray, remember: bool = True
    ) -> np.ndarray:
        """Which of the records that `among` marks, taken in their order, are over a limit."""
        is_over = np.zeros(len(subjects), bool)
        for limit, totals, theirs in zip(self.limits, self.totals, subjects.T, strict=True):
            distinct, places = np.unique(theirs[among], return_inverse=True)
            amounts = sizes[among] if limit.by_size and sizes is not None else np.ones(len(places))
            had = np.array([totals.get(subject, 0) for subject in distinct.tolist()], float)
            is_over[among] |= had[places] + running_totals(places, amounts) > limit.most * (1 + 1e-9)
            if remember:
                totals.update(zip(distinct.tolist(), (had + np.bincount(places, amounts)).tolist(), strict=True))
        return is_over


def running_totals(kinds: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Each amount together with the earlier ones of its kind.

    >>> running_totals(np.array([0, 1, 0]), np.array([2.0, 5.0, 1.0]))
    array([2., 5., 3.])
    """
    order, totals = np.argsort(kinds, kind="stable"), np.empty(len(kinds))
    running = amounts[order].cumsum()
    totals[order] = running - (running - amounts[order])[np.searchsorted(kinds[order], kinds[order])]
    return totals
