"""Counts what the file sources still hold: each one's shares, and how far they overlap."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from acquire.core.errors import InputError
from acquire.engine.orders.vendor import Vendor
from acquire.engine.state import State
from acquire.records import numbering
from acquire.records.columns import ROW
from acquire.records.identity import OWNED, VALIDATION
from acquire.records.intake import Intake, Origin
from acquire.records.keys import NOBODY
from acquire.sources.file import File


class Survey:
    def __init__(self, state: State) -> None:
        self.state = state
        self.files: defaultdict[Origin, list[Vendor]] = defaultdict(list)
        for vendor in state.vendors:
            spec = vendor.origin.spec
            if vendor.shelf and spec and (spec.shares is None or state.intake.measure.column):
                self.files[vendor.origin].append(vendor)
        self.stock: dict[Vendor, np.ndarray] = {}  # new usable records, for each place of the tally
        self.mean_size: dict[Origin, float] = {}
        self.repeats = _NO_REPEATS  # the key, vendor and groups of each row that is on sale more than once
        self.rows = sum(vendor.shelf.size for vendors in self.files.values() for vendor in vendors if vendor.shelf)
        self.take(check_ids=numbering.is_watched(state.intake))

    def knows(self, vendor: Vendor) -> bool:
        spec = vendor.origin.spec
        return vendor in self.stock and not vendor.labeller and spec is not None and spec.shares is None

    def take(self, check_ids: bool = False) -> None:
        found: dict[Origin, list[tuple[np.ndarray, ...]]] = {}
        owned: defaultdict[tuple[Origin, int], list[np.ndarray]] = defaultdict(list)
        for origin, vendors in self.files.items():
            try:
                found[origin] = list(self._count(origin, vendors, owned))
            except InputError as error:
                raise InputError(f"{self.state.loaded.name}, [sources.{origin.name}]: {error}") from None
        self.repeats = self._find_repeats(found)
        if check_ids:
            self._check_numbering(owned)

    def overlap(self, bought: np.ndarray) -> np.ndarray:
        """Expected hits lost to overlap, if this fraction of each of the state's vendors is bought."""
        keys, vendors, groups = self.repeats
        if not len(keys):
            return np.zeros(len(self.state.tally.names))
        _, first, record = np.unique(keys, return_index=True, return_inverse=True)
        chance = np.minimum(bought[vendors], 1 - 1e-12)
        lost = np.bincount(record, chance) + np.expm1(np.bincount(record, np.log1p(-chance)))
        return self.state.tally.hits(groups[first], lost)

    def _count(
        self, origin: Origin, vendors: list[Vendor], owned: dict[tuple[Origin, int], list[np.ndarray]]
    ) -> Iterator[tuple[np.ndarray, ...]]:
        state, width = self.state, len(self.state.tally.names) + 1
        by_part = sorted(vendors, key=lambda vendor: vendor.shelf.part if vendor.shelf else 0)
        parts, numbers = state.files[origin].parts, np.array([state.vendors.index(v) for v in by_part], np.uint16)
        stock, start, total, largest = np.zeros(len(vendors) * width, np.int64), 0, 0.0, 0.0
        for table in file_tables(state.files[origin], origin, state.intake, whole=state.intake.rules.needs_content):
            batch, part = state.intake.judge(table, origin), parts[start : start + len(table)]
            start += len(table)
            before = state.identity.peek(batch.marks, origin.number)
            for owner in (VALIDATION, OWNED):
                owned[origin, owner].append(batch.marks.key[before == owner][: numbering.SAMPLE])
            new = batch.sound & (before == NOBODY)
            groups, part, marks = batch.groups[new], part[new], batch.marks[new]
            stock += np.bincount((part[:, None].astype(int) * width + groups + 1).ravel(), minlength=len(stock))
            if batch.sizes is not None:
                total, largest = total + batch.sizes.sum(), max(largest, batch.sizes.max(initial=0))
            by_content = marks.content is not None and not state.intake.rules.id
            yield marks.content if by_content else marks.key, numbers[part], groups  # type: ignore[misc]
        self.mean_size[origin] = total / start
        for vendor, row in zip(by_part, stock.reshape(-1, width), strict=True):
            self.stock[vendor] = row[1:]
            if vendor.prices.per_unit and origin.spec and origin.spec.max_size is None:
                vendor.prices = replace(vendor.prices, largest=float(largest))

    def _find_repeats(self, found: dict[Origin, list[tuple[np.ndarray, ...]]]) -> tuple[np.ndarray, ...]:
        rules = self.state.intake.rules
        if not found or (len(found) == 1 and not rules.id and not rules.media):
            return _NO_REPEATS
        keys = [np.concatenate([piece[0] for piece in pieces] or [np.zeros(0, np.uint64)]) for pieces in found.values()]
        if not rules.id and not rules.media:  # equal rows of one file are distinct: the second is like another's second
            keys = [key + _occurrence(key) for key in keys]
        every = np.concatenate(keys)
        ordered = np.sort(every)
        repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
        if not len(repeated):
            return _NO_REPEATS
        again = np.append(repeated, np.uint64(0))[np.searchsorted(repeated, every)] == every
        pieces = [piece for pieces in found.values() for piece in pieces]
        return every[again], *(np.concatenate([piece[n] for piece in pieces])[again] for n in (1, 2))

    def _check_numbering(self, owned: dict[tuple[Origin, int], list[np.ndarray]]) -> None:
        state, intake = self.state, self.state.intake
        held = {VALIDATION: ("validation", state.held.validation_file), OWNED: ("owned", state.held.owned)}
        keys, vendors, _ = self.repeats
        origins = np.array([vendor.origin.number for vendor in state.vendors])[vendors]
        samples = {}
        for origin in self.files:
            # The smallest keys, so that the files' samples meet.
            mine = [
                np.unique(keys[origins == origin.number])[: numbering.SAMPLE],
                *owned[origin, OWNED],
                *owned[origin, VALIDATION],
            ]
            if len(wanted := np.concatenate(mine)):
                samples[f"[sources.{origin.name}]"] = numbering.rows_with(
                    wanted, file_tables(state.files[origin], origin, intake, whole=True), intake
                )
        others = {f"[data] {name}": batch.table for name, batch in held.values() if batch}
        for name, rows in samples.items():
            for other, theirs in others.items():
                numbering.refuse_own_numbering(rows, theirs, (name, other), intake)
            others[name] = rows


def file_tables(file: File, origin: Origin, intake: Intake, whole: bool) -> Iterator[pa.Table]:
    """The file's rows as the ledger would keep them; unless `whole`, only the columns that are judged."""
    theirs, start = file.dataset.columns, 0
    judged = [
        column for column, name in zip(theirs, intake.columns_of(theirs, origin), strict=True) if intake.is_named(name)
    ]
    for table in file.dataset.batches(None if whole else judged or theirs[:1]):
        yield intake.shape(table.append_column(ROW, pa.array(np.arange(start, start + len(table)))), origin)
        start += len(table)


_NO_REPEATS: tuple[np.ndarray, ...] = (np.zeros(0, np.uint64), np.zeros(0, np.uint16), np.zeros((0, 1), np.int16))


def _occurrence(keys: np.ndarray) -> np.ndarray:
    order = np.argsort(keys)
    ordered, occurrence = keys[order], np.empty(len(keys), np.uint64)
    occurrence[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return occurrence
