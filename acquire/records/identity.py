"""Which records are the same record."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from acquire.campaign.spec import CampaignSpec, SourceSpec
from acquire.core import values
from acquire.core.dataset import hash_rows
from acquire.core.hashing import hash_column, mix
from acquire.records.columns import CONTENT, PROVENANCE, RESERVED, ROW
from acquire.records.keys import NOBODY, KeySet

VALIDATION, OWNED = 1, 2  # the first two owners of records; each entry under [sources] is one more
_ROW_NUMBERS = re.compile(r"__index_level_\d+__|unnamed(: |_)?\d*", re.IGNORECASE)


@dataclass(frozen=True)
class RecordKeys:
    """What identifies each record of a batch."""

    key: np.ndarray  # the same key anywhere is the same record; 0 where the id is missing
    content: np.ndarray  # the same content from another source is the same record too; 0 where it is not compared

    def __getitem__(self, rows: slice | np.ndarray) -> "RecordKeys":
        return RecordKeys(self.key[rows], self.content[rows])


class IdentityRules:
    """Makes the keys that `[data]` asks for."""

    def __init__(self, spec: CampaignSpec, gone: Mapping[str, SourceSpec] = {}) -> None:
        self.id, self.media, self.ignores_case = spec.data.id, spec.data.media, spec.data.id_case == "ignore"
        scopes: list[tuple[str, str | None]] = [("validation", None), ("owned", None)]
        scopes += [(name, source.id_scope) for name, source in {**spec.sources, **gone}.items()]
        # The owners whose ids mean nothing elsewhere: the name of each, by its number.
        self.scoped = {
            number: name
            for number, (name, scope) in enumerate(scopes, VALIDATION)
            if self.id and "source" in (scope, spec.data.id_scope)
        }
        # A record is the same one with or without its label, where some come without or are labelled by machine.
        relabelled = any(source.kind in ("unlabelled", "autolabelled") for source in spec.sources.values())
        copies = (f"{name}_2" for name in PROVENANCE)
        self.not_content = {*self.id, *RESERVED, *PROVENANCE, *copies, *([spec.data.label] if relabelled else [])}
        self.only: set[str] | None = None

    def content_columns(self, names: list[str]) -> list[str]:
        """Not provenance, nor the row numbers that pandas writes under no name."""
        return [name for name in names if name not in self.not_content and not _ROW_NUMBERS.fullmatch(name)]

    def learn_columns(self, owned: list[pa.Table]) -> None:
        """If the columns of the user's own records tell those apart, a vendor's further columns make no difference."""
        if owned and self.needs_content:
            shared = set.intersection(*(set(self.content_columns(table.column_names)) for table in owned))
            hashes = hash_rows(max(owned, key=len), sorted(shared))
            self.only = shared if len(np.unique(hashes)) >= max(0.9 * len(hashes), 10) else None

    @property
    def needs_content(self) -> bool:
        return bool(self.scoped) or not self.id

    def share_ids(self, one: str, other: str) -> bool:
        """Whether an id means the same record in the two sources of these names."""
        return one == other or not {one, other} & {*self.scoped.values()}

    def keys(self, table: pa.Table, owner: int, generated: bool = False) -> RecordKeys:
        nothing = np.zeros(len(table), np.uint64)
        if self.id and not self.scoped and not generated:
            return RecordKeys(self.ids(table), self.content(table) if self.media else nothing)
        content = self.content(table)
        if generated:  # a generator's ids, if it gives any, mean nothing
            return RecordKeys(mix(content, owner), content)
        if self.id:
            ids = self.ids(table)
            return RecordKeys(np.where(ids, mix(ids, owner), 0) if owner in self.scoped else ids, content)
        if self.media:
            return RecordKeys(content, nothing)
        # Equal rows of one file are distinct records. A vendor's equal rows cannot be told from a repeat.
        row = mix(table[ROW].fill_null(0).to_numpy(), 1) if ROW in table.column_names else nothing
        return RecordKeys(mix(content ^ row, owner), content)

    def ids(self, table: pa.Table, as_written: bool = False) -> np.ndarray:
        """An e-mail address is one id in any case and spacing, unless `as_written`, as older erasures hashed it."""
        parts = [table[name] if name in table.column_names else pa.nulls(len(table)) for name in self.id]
        if not as_written:
            parts = [values.plain_ids(part, self.ignores_case) for part in parts]
        key = hash_column(parts[0], loose=False) if parts else np.zeros(len(table), np.uint64)
        for column in parts[1:]:
            # One empty part still makes an id, as a flight with no tail number has.
            part = hash_column(column, loose=False)
            key = np.where(key | part, mix(key, 1) ^ part, 0)
        return key

    def content(self, table: pa.Table) -> np.ndarray:
        if CONTENT in table.column_names:
            return hash_column(table[CONTENT], loose=False)
        names = self.content_columns(table.column_names)
        return hash_rows(table, sorted(self.only) if self.only and self.only <= set(names) else names) | np.uint64(1)


class KnownRecords:
    """Every valid record seen so far, and who first had it."""

    def __init__(self, rules: IdentityRules) -> None:
        self.rules, self.keys, self.contents = rules, KeySet(), KeySet()

    def add(self, keys: RecordKeys, owners: np.ndarray) -> np.ndarray:
        """Remember these records, and return who had each before, or NOBODY."""
        before = self.keys.add(keys.key, owners)
        if (compared := keys.content != 0).any():
            by_content = self.contents.add(keys.content[compared], owners[compared])
            before[compared] = self._either(before[compared], by_content, owners[compared])
        return before

    def owner(self, keys: RecordKeys, asker: int) -> np.ndarray:
        """What `add` would return, with nothing remembered."""
        before = self.keys.owner(keys.key)
        return self._either(before, self.contents.owner(keys.content), asker) if self.contents.size else before

    def _either(self, by_key: np.ndarray, by_content: np.ndarray, asker: np.ndarray | int) -> np.ndarray:
        clash = by_content != NOBODY
        if not self.rules.media:
            clash &= by_content != asker
            if self.rules.scoped:  # with ids of their own, two sources' equal rows are two records
                clash &= (by_content <= OWNED) & np.isin(asker, list(self.rules.scoped))
        return np.where(clash & (by_key == NOBODY), by_content, by_key)
