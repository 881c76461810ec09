"""Which records are the same record."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from acquire.campaign.spec import Spec
from acquire.core.dataset import hash_rows
from acquire.core.hashing import hash_column, mix
from acquire.records.columns import CONTENT, PROVENANCE, RESERVED, ROW
from acquire.records.keys import NOBODY, Keys

VALIDATION, OWNED = 1, 2  # the first two origins; each entry under [sources] is one more
_ROW_NUMBERS = re.compile(r"__index_level_\d+__|unnamed(: |_)?\d*", re.IGNORECASE)


@dataclass(frozen=True)
class Marks:
    """What identifies each record of a batch."""

    key: np.ndarray  # the same key anywhere is the same record; 0 where the id is missing
    content: np.ndarray | None = None  # the same content under another origin is the same record, too

    def __getitem__(self, rows: slice | np.ndarray) -> "Marks":
        return Marks(self.key[rows], None if self.content is None else self.content[rows])


class Rules:
    """Makes the marks that `[data]` asks for."""

    def __init__(self, spec: Spec) -> None:
        self.id, self.media = spec.data.id, spec.data.media
        self.scoped = spec.data.id_scope == "source" and bool(self.id)
        # A record is the same one with or without its label, where some come without or are labelled by machine.
        relabelled = any(source.kind in ("unlabelled", "autolabelled") for source in spec.sources.values())
        self.not_content = {
            *self.id,
            *RESERVED,
            *PROVENANCE,
            *(f"{name}_2" for name in PROVENANCE),
            *([spec.data.label] if relabelled else []),
        }
        self.only: set[str] | None = None

    def content_columns(self, names: list[str]) -> list[str]:
        """Not provenance, nor the row numbers that pandas writes under no name."""
        return [name for name in names if name not in self.not_content and not _ROW_NUMBERS.fullmatch(name)]

    def learn_columns(self, held: list[pa.Table]) -> None:
        """If the columns of the user's own records tell those apart, a vendor's further columns make no difference."""
        if held and self.needs_content:
            shared = set.intersection(*(set(self.content_columns(table.column_names)) for table in held))
            hashes = hash_rows(max(held, key=len), sorted(shared))
            self.only = shared if len(np.unique(hashes)) >= max(0.9 * len(hashes), 10) else None

    @property
    def needs_content(self) -> bool:
        return self.scoped or not self.id

    def mark(self, table: pa.Table, origin: int, generated: bool = False) -> Marks:
        if generated:  # a generator's ids, if it gives any, mean nothing
            content = self.content(table)
            return Marks(mix(content, origin), content)
        if self.id and not self.scoped:
            return Marks(self.ids(table), self.content(table) if self.media else None)
        content = self.content(table)
        if self.id:
            ids = self.ids(table)
            return Marks(np.where(ids, mix(ids, origin), 0), content)
        if self.media:
            return Marks(content)
        # Equal rows of one file are distinct records. A vendor's equal rows cannot be told from a repeat.
        row = mix(table[ROW].to_numpy(), 1) if ROW in table.column_names else np.uint64(0)
        return Marks(mix(content ^ row, origin), content)

    def ids(self, table: pa.Table) -> np.ndarray:
        if not set(self.id) <= set(table.column_names):
            return np.zeros(len(table), np.uint64)
        key = hash_column(table[self.id[0]], loose=False)
        for name in self.id[1:]:
            # One empty part still makes an id, as a flight with no tail number has.
            part = hash_column(table[name], loose=False)
            key = np.where(key | part, mix(key, 1) ^ part, 0)
        return key

    def content(self, table: pa.Table) -> np.ndarray:
        if CONTENT in table.column_names:
            return hash_column(table[CONTENT], loose=False)
        names = self.content_columns(table.column_names)
        return hash_rows(table, sorted(self.only) if self.only and self.only <= set(names) else names) | np.uint64(1)


class Identity:
    """Every record seen so far, and the origin that first brought it."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.keys, self.contents = rules, Keys(), Keys()

    def admit(self, marks: Marks, origin: int) -> np.ndarray:
        """Remember these records, and return who had each before, or NOBODY."""
        before = self.keys.add(marks.key, origin)
        if marks.content is None:
            return before
        return self._either(before, self.contents.add(marks.content, origin), origin)

    def peek(self, marks: Marks, origin: int) -> np.ndarray:
        before = self.keys.owner(marks.key)
        return before if marks.content is None else self._either(before, self.contents.owner(marks.content), origin)

    def _either(self, by_key: np.ndarray, by_content: np.ndarray, origin: int) -> np.ndarray:
        clash = by_content != NOBODY
        if not self.rules.media:
            clash &= by_content != origin
            if self.rules.scoped:  # with ids of their own, two sources' equal rows are two records
                clash &= by_content <= OWNED
        return np.where(clash & (by_key == NOBODY), by_content, by_key)
