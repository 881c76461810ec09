"""`most_per`: how much of one speaker, household or the like may count."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from acquire.campaign.sizes import RecordSize
from acquire.campaign.spec import DataSpec
from acquire.core import values
from acquire.core.errors import InputError
from acquire.core.hashing import hash_column, mix

ROUNDING = 1e-9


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
    """What counts of each subject. A record that would pass a limit does not count, and uses up none of any."""

    def __init__(self, limits: list[Limit]) -> None:
        self.limits = limits
        self.room: list[dict[int, float]] = [{} for _ in limits]  # what is left to each subject that has been seen

    def add(
        self, subjects: np.ndarray, sizes: np.ndarray | None, among: np.ndarray, remember: bool = True
    ) -> np.ndarray:
        """Which of the records that `among` marks, taken in their order, are over a limit."""
        is_over = np.zeros(len(subjects), bool)
        if not self.limits:
            return is_over
        rooms = self.room if remember else [dict(room) for room in self.room]
        amounts = np.ones(subjects.shape)
        for at, (limit, room) in enumerate(zip(self.limits, rooms, strict=True)):
            if limit.by_size and sizes is not None:
                amounts[:, at] = sizes
            for subject in np.unique(subjects[among, at]).tolist():
                room.setdefault(subject, limit.most * (1 + ROUNDING))
        for row in np.flatnonzero(among):
            claims = list(zip(rooms, subjects[row].tolist(), amounts[row].tolist(), strict=True))
            if any(amount > room[subject] for room, subject, amount in claims):
                is_over[row] = True
            else:
                for room, subject, amount in claims:
                    room[subject] -= amount
        return is_over
