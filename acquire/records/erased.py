"""Knows records again by hashes alone: those of erased people, and those that an earlier campaign paid for."""

import json
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.dataset import hash_rows
from acquire.core.hashing import hash_column, mix
from acquire.ledger.database import now
from acquire.records.columns import visible, with_column
from acquire.records.identity import OWNED, IdentityRules
from acquire.records.rules import SourceRules

_LONG_WORD = re.compile(r"\w[\w.@+-]{4,}\w")  # a shorter one may be an id by chance


class Marked:
    """Each table has the columns of the ledger's table `erased`, with each source under today's name."""

    def __init__(self, tables: Sequence[pa.Table], identity: IdentityRules) -> None:
        blank = new_marks("", np.zeros(0, np.uint64))
        self.marks = marks = pa.concat_tables([blank, *(table.select(blank.column_names) for table in tables)])
        self.identity = identity
        self.column_sets = marks["columns"].drop_null().unique().to_pylist()
        self.has_undated = bool(marks["erased_at"].null_count)

    def __bool__(self) -> bool:
        return bool(len(self.marks))

    def among(self, delivered: pa.Table, table: pa.Table, source: SourceRules) -> np.ndarray:
        """Which of these records are marked. `table` has the same records under the campaign's names."""
        if not self:
            return np.zeros(len(table), bool)
        hashes = [identity_hashes(table, source, self.identity), delivered_hashes(delivered)]
        if self.identity.media or self.identity.needs_content:
            hashes += content_hashes(table, self.identity)
        if self.has_undated:
            hashes += self._undated_hashes(delivered, table, source)
        found = np.asarray(np.isin(hashes, self._hashes_for(source)).any(axis=0))
        for columns in self.column_sets:
            marks = self.marks.filter(pc.equal(self.marks["columns"], columns))
            found |= np.isin(value_hashes(table, json.loads(columns)), marks["hash"].to_numpy())
        return found

    def stand_in(self, text: str) -> bool:
        """Whether a word of the text is one of their ids or addresses."""
        words = pa.array(set(_LONG_WORD.findall(text)) if self else (), pa.string())
        if not len(words):
            return False
        names = [columns[0] for columns in map(json.loads, self.column_sets) if len(columns) == 1]
        hashes = [value_hashes(pa.table({name: words}), [name]) for name in names]
        if len(self.identity.id) == 1:
            hashes.append(self.identity.ids(pa.table({self.identity.id[0]: words})))
        return bool(np.isin(hashes, self.marks["hash"].to_numpy()).any())

    def _hashes_for(self, source: SourceRules) -> np.ndarray:
        """An id means nothing at a source that numbers its own rows."""
        origins = self.marks["origin"]
        sharing = [name for name in origins.unique().to_pylist() if self.identity.share_ids(name, source.name)]
        if source.number <= OWNED:
            sharing += ["owned", "validation"]
        return self.marks["hash"].filter(pc.is_in(origins, pa.array(sharing, pa.string()))).to_numpy()

    def _undated_hashes(self, delivered: pa.Table, table: pa.Table, source: SourceRules) -> list[np.ndarray]:
        """Format 2 hashed an id as it was written, and the cells without their columns' names.

        Two people may have the same cells in other columns, so that hash is used only where there is no id.
        """
        cells = np.zeros(len(table), np.uint64)
        for column in visible(delivered).columns:
            hashes = hash_column(column, loose=True)
            cells += np.where(hashes, mix(hashes, 3), 0)
        if source.is_generated:
            return [cells]
        ids = self.identity.ids(table, as_written=True)
        return [np.where(ids, ids, cells)]


def new_marks(origin: str, hashes: np.ndarray, columns: str | None = None) -> pa.Table:
    """Rows for the table `erased`."""
    hashes = np.unique(hashes[hashes != 0])
    cells = {
        "origin": (origin, pa.string()),
        "columns": (columns, pa.string()),
        "erased_at": (now(), pa.timestamp("us")),
    }
    marks = {name: pa.repeat(pa.scalar(*cell), len(hashes)) for name, cell in cells.items()}
    return pa.table(marks | {"hash": pa.array(hashes, pa.uint64())})


def renamed(marks: pa.Table, todays_name: Callable[[str], str]) -> pa.Table:
    names = marks["origin"].unique()
    todays = pa.array(map(todays_name, names.to_pylist()), pa.string())
    return with_column(marks, "origin", todays.take(pc.index_in(marks["origin"], names)))


def identity_hashes(table: pa.Table, source: SourceRules, identity: IdentityRules) -> np.ndarray:
    return identity.ids(table) if identity.id and not source.is_generated else identity.content(table)


def content_hashes(table: pa.Table, identity: IdentityRules) -> list[np.ndarray]:
    """As the campaign compares records, which may be by the owned records' columns alone, and by every column."""
    if identity.media:
        return [identity.content(table)]
    return [identity.content(table), hash_rows(table, identity.content_columns(table.column_names))]


def delivered_hashes(delivered: pa.Table) -> np.ndarray:
    """Of the cells as they came, which no edit to `rename` or `values` changes."""
    return hash_rows(delivered, visible(delivered).column_names)


def value_hashes(table: pa.Table, columns: Sequence[str]) -> np.ndarray:
    """Of the values in these columns, and 0 for a table that lacks one."""
    found = {column: values.find_column(table.column_names, column) for column in columns}
    if not all(found.values()):
        return np.zeros(len(table), np.uint64)
    return hash_rows(pa.table({column: table[name] for column, name in found.items()}), columns)
