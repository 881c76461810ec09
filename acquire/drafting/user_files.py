"""Finds the user's tables, and tells from its name and columns what each one is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import numpy as np
import pyarrow as pa

from acquire.campaign.quota_table import count_column
from acquire.core import tables, values
from acquire.core.errors import InputError
from acquire.core.hashing import distinct
from acquire.core.tables.files import is_table
from acquire.records.column_names import words_of
from acquire.records.columns import PROVENANCE, has_value, map_values, with_names

MOST_ROWS = 1_000_000  # that are looked at in one file
MOST_CATEGORIES = 60


class Role(StrEnum):
    """In the order in which their names and spellings are preferred. Only a vendor's can be changed."""

    OWNED = "owned"
    VALIDATION = "validation"
    QUOTAS = "quotas"
    VENDOR = "vendor"


_WORDS_OF_ROLE = {
    Role.QUOTAS: {"quota", "quotas"},
    Role.VALIDATION: {"validation", "valid", "val", "test", "holdout", "heldout", "eval", "dev"},
    Role.OWNED: {"owned", "own", "have", "ours", "our", "mine", "my", "existing", "inhouse", "internal", "train"},
}
_WORDS_OF_PAPERWORK = {"invoice", "invoices", "prices", "pricing", "pricelist", "codebook", "dictionary", "scores"}


@dataclass(eq=False)
class UserFile:
    """A table, and what has been guessed about it so far."""

    path: Path
    role: Role
    table: pa.Table
    names: dict[str, str] = field(default_factory=dict)  # the campaign's name for each of its columns
    value_maps: dict[str, dict[str, str]] = field(default_factory=dict)
    open_maps: dict[str, dict[str, str]] = field(default_factory=dict)  # those that only the user can settle
    has_own_ids: bool = False
    why_excluded: str = ""
    last_resort_id: dict[str, str] = field(default_factory=dict)  # a `rename` that would let it in all the same

    @property
    def rename(self) -> dict[str, str]:
        """Case, spaces and underscores in a name need no `rename`."""
        return {theirs: ours for theirs, ours in self.names.items() if not values.find_column([theirs], ours)}

    def has_values(self, name: str) -> bool:
        """Whether any row has one in the column that the campaign calls so."""
        return bool(has_value(self.shaped(), name).any())

    def shaped(self) -> pa.Table:
        """Under the campaign's names and values."""
        names = [self.names.get(name, name) for name in self.table.column_names]
        return map_values(with_names(self.table, names, self.rename), self.value_maps)


def find_files(named: Sequence[Path], folder: Path, notes: list[str]) -> list[UserFile]:
    """The files that are named or, with none, the tables in the folder. Vendors' files come last."""
    beside = sorted(path for path in folder.glob("*") if path.is_file() and is_table(path.name))
    found: list[UserFile] = []
    for path in dict.fromkeys(named or beside):
        try:
            file = _read(path, is_named=bool(named))
            if file.role is not Role.VENDOR and (first := with_role(found, file.role)):
                raise InputError(f"{path} seems to be {file.role} too, and only {first.path} can be. Join the two.")
            found.append(file)
        except InputError as error:
            if named:
                raise
            notes.append(f"Left out: {error}")
    return sorted(found, key=lambda file: list(Role).index(file.role))


def with_role(files: Sequence[UserFile], role: Role) -> UserFile | None:
    return next((file for file in files if file.role is role), None)


def categories(column: pa.ChunkedArray) -> Counter[str]:
    """How often each value comes, where there are only a few. Otherwise it is empty."""
    if pa.types.is_nested(column.type):
        return Counter()
    texts, places = distinct(column)
    if len(texts) > MOST_CATEGORIES:
        return Counter()
    found: Counter[str] = Counter()
    for text, times, is_mark in zip(texts.to_pylist(), np.bincount(places), values.is_missing(texts), strict=True):
        found.update({} if is_mark else {text.strip(): int(times)})
    return found


def _read(path: Path, is_named: bool) -> UserFile:
    words = set(words_of(path.name.partition(".")[0]))
    if words & _WORDS_OF_PAPERWORK and not is_named:
        raise InputError(f"{path}, which by its name holds no records.")
    parts = []
    for part in tables.read_batches(path, keep_total=bool(words & _WORDS_OF_ROLE[Role.QUOTAS])):
        parts.append(part)
        if sum(map(len, parts)) >= MOST_ROWS:
            break
    if not len(table := pa.concat_tables(parts)):
        raise InputError(f"{path} has no rows.")
    roles = [role for role, known in _WORDS_OF_ROLE.items() if words & known and not words & {"vendor", "supplier"}]
    if {"_record", "_source"} <= set(table.column_names):  # an earlier campaign's export
        roles = [Role.OWNED]
    elif words & {"targets", "cells", "plan", "needs"} and count_column(table.column_names):
        roles = [Role.QUOTAS]
    table = table.select([name for name in table.column_names if name not in PROVENANCE])
    return UserFile(path, roles[0] if roles else Role.VENDOR, table)
