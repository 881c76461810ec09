"""Chooses the id column. A wrong one counts a person twice, or takes two people for one, so the rows are compared."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.dataset import hash_rows
from acquire.core.hashing import hash_column
from acquire.core.terminal import counted
from acquire.drafting.user_files import Role, UserFile
from acquire.records import numbering
from acquire.records.column_names import meaning, words_of

_NUMBER_WORDS = {"no", "nr", "num", "number", "serial", "respondent", "participant", "subject", "case", "record"}


@dataclass(eq=False)
class IdColumn:
    """A column that could be a file's id."""

    file: UserFile
    theirs: str
    rank: int  # by its name alone, from 0 to 3
    table: pa.Table  # the file's, under the campaign's names
    shared: dict["IdColumn", int] = field(default_factory=dict)  # the records that it shows another file to have too

    @property
    def name(self) -> str:
        return self.file.names[self.theirs]

    @cached_property
    def keys(self) -> np.ndarray:
        return hash_column(self.file.table[self.theirs], loose=False)

    @cached_property
    def count(self) -> int:
        """Of its different ids."""
        return int(np.count_nonzero(np.unique(self.keys)))

    @cached_property
    def holds_addresses(self) -> bool:
        return (pc.mean(pc.match_substring(values.as_text(self.file.table[self.theirs][:200]), "@")).as_py() or 0) > 0.5

    @property
    def empty(self) -> int:
        return int((self.keys == 0).sum())

    @property
    def repeats(self) -> int:
        return len(self.keys) - self.empty - self.count

    @cached_property
    def loose_keys(self) -> np.ndarray:
        """Equal for "P-0012" and 12, and for two cases of an address."""
        text = pc.utf8_lower(pc.utf8_trim_whitespace(values.as_text(self.file.table[self.theirs])))
        return hash_column(pc.replace_substring_regex(text, r"^\D*0*(\d+)$", r"\1"), loose=False)

    def compare(self, other: "IdColumn", loosely: bool = False) -> numbering.SharedIds:
        keys = (self.loose_keys, other.loose_keys) if loosely else (self.keys, other.keys)
        return numbering.compare(self.table, other.table, keys, [self.name], [other.name])


def choose_id(files: Sequence[UserFile], notes: list[str]) -> list[str]:
    """Its columns, under the campaign's names. A file is marked if its ids need care."""
    own = [file for file in files if file.role is not Role.VENDOR]
    chosen = _best_columns(files, own)
    if len(chosen) < len(files) or any(column.empty for column in chosen):
        together, matched = _shared_columns(files)
        if matched and matched >= _shared(chosen):
            return together
        if not _shared(chosen) and not any(column.repeats for column in chosen):
            notes.append(
                "No id column covers every row, so two files' rows count as one only if all their cells are equal."
            )
            return []
    names = Counter(column.name for column in chosen)
    name = chosen[0].name if own else max(names, key=lambda name: (name == "id", names[name]))
    _mark_numbering(chosen)
    for file in set(files) - {*own, *(column.file for column in chosen)}:
        file.why_excluded = f'it has no column like "{name}", so a record that another file has too would count twice'
        if best := max(_candidates(file), key=lambda column: column.rank, default=None):
            file.last_resort_id = {best.theirs: name}
    for column in chosen:
        where = f"In {column.file.path.name}, {column.theirs}"
        if column.empty:
            notes.append(f"{where} is empty in {counted(column.empty, 'row')}, which cannot count.")
        if column.repeats:
            notes.append(f"{where} repeats in {counted(column.repeats, 'row')}. Each id counts once.")
        column.file.names[column.theirs] = name
    return [name]


def _best_columns(files: Sequence[UserFile], own: list[UserFile]) -> list[IdColumn]:
    """At most one of each file. The user's own files cannot be renamed, so it is one that they all have."""
    candidates = [column for file in files for column in _candidates(file)]
    for one, other in combinations(candidates, 2):
        if one.file is not other.file and _are_same(found := one.compare(other), one, other):
            one.shared[other] = other.shared[one] = found.count
    candidates = [column for column in candidates if column.rank or column.shared]
    leads = [column for column in candidates if all(column.name in file.names.values() for file in own)]
    return max((_beside(lead, candidates, own) for lead in leads), key=_worth, default=[])


def _shared_columns(files: Sequence[UserFile]) -> tuple[list[str], int]:
    """The columns that all files have, if together they tell each file's rows apart, and the rows they find twice."""
    tables = [file.shaped() for file in files]
    names = [name for name in tables[0].column_names if all(name in table.column_names for table in tables)]
    if all(len(names) == table.num_columns for table in tables):  # then equal rows are found without an id
        return [], 0
    keys = [np.unique(hash_rows(table, names)) for table in tables]
    if any(len(mine) < _distinct_rows(table) for mine, table in zip(keys, tables, strict=True)):
        return [], 0
    return names, sum(len(np.intersect1d(*pair)) for pair in combinations(keys, 2))


def _distinct_rows(table: pa.Table) -> int:
    return len(np.unique(hash_rows(table, table.column_names)))


def _beside(lead: IdColumn, candidates: list[IdColumn], own: list[UserFile]) -> list[IdColumn]:
    """For each file, the column that goes best with this one. An e-mail address goes only with another."""

    def fit(column: IdColumn) -> tuple[bool, bool, int, int]:
        return column is lead or column in lead.shared, column.name == lead.name, len(column.shared), column.rank

    best = {
        column.file: column
        for column in sorted(candidates, key=fit)
        if column.holds_addresses == lead.holds_addresses and (column.file not in own or column.name == lead.name)
    }
    return [column for column in candidates if best.get(column.file) is column]


def _shared(chosen: list[IdColumn]) -> int:
    """How many records these ids would keep from counting twice."""
    return sum(one.shared.get(other, 0) for one, other in combinations(chosen, 2))


def _worth(chosen: list[IdColumn]) -> tuple[int, int, int, int]:
    return _shared(chosen), len(chosen), sum(column.rank for column in chosen), -len({column.name for column in chosen})


def _candidates(file: UserFile) -> list[IdColumn]:
    table, found = file.shaped(), []
    for name, column in zip(file.table.column_names, file.table.columns, strict=True):
        is_code = column.type == pa.string() and not pc.any(pc.match_substring(column, " ")).as_py()
        if is_code or (_rank_name(name) and not pa.types.is_nested(column.type)):
            found.append(IdColumn(file, name, _rank_name(name), table))
    rows = _distinct_rows(file.table)  # a row that is there twice is one record
    # Repeats of a person's id are people who answered twice. Those of a household's id are other people.
    personal = [column for column in found if column.rank == 3 or meaning(column.theirs) == "email"]
    sound = [column for column in found if column.count >= (0.9 if column in personal else 1) * rows]
    if any(column.rank for column in sound):
        return sound
    return sound + [column for column in personal if column.count > rows / 2]


def _rank_name(name: str) -> int:
    if meaning(name) == "id":
        return 3
    if any(meaning(word) in ("id", "email") for word in [name, *words_of(name)]):
        return 2
    return int(bool(words_of(name)) and words_of(name)[-1] in _NUMBER_WORDS)


def _are_same(found: numbering.SharedIds, one: IdColumn, other: IdColumn) -> bool:
    """A few shared ids prove nothing, but they are believed if nothing speaks against them."""
    return found.are_same or (bool(found.count and (one.rank or other.rank)) and not found.differences)


def _mark_numbering(chosen: list[IdColumn]) -> None:
    """Ids that clash get a scope of their own, unless they also show records to be shared."""
    pairs = {(one, other): one.compare(other) for one, other in combinations(chosen, 2)}
    linked = {one for one in chosen if any(other in one.shared for other in chosen)}
    for (one, other), found in pairs.items():
        if other.file.role is not Role.VENDOR or one.file.why_excluded:
            continue
        if found.differences:
            free = [each.file for each in (one, other) if each not in linked and each.file.role is Role.VENDOR]
            for file in free:
                file.has_own_ids = True
            if not free:
                other.file.why_excluded = (
                    f"it shares ids with one file, and uses those of {one.file.path.name} for other records"
                )
        elif (loose := one.compare(other, loosely=True)).are_same and loose.count > found.count:
            other.file.why_excluded = (
                f"{counted(loose.count - found.count, 'record')} of {one.file.path.name} would count twice, "
                "since the two write their ids differently"
            )
