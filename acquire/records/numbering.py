"""Tells whether two tables mean the same records by the same ids, or each numbers its own rows."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.errors import InputError
from acquire.core.hashing import hash_column
from acquire.records.bands import read_band
from acquire.records.columns import PROVENANCE, RESERVED
from acquire.records.rules import RecordRules
from acquire.records.spelling import are_near

SAMPLE = 200
SURE = 0.6  # agreement beyond chance, from 0 to 1, at which a column shows the same people
IF_THE_SAME = 'If one id is one record everywhere, set [data] id_scope = "campaign".'


@dataclass(frozen=True)
class SharedIds:
    """What the rows of two tables that have the same ids look like, side by side."""

    count: int = 0
    are_same: bool = False  # some column agrees far beyond chance
    differences: str = ""  # if most of them seem to be different records: how many, and an example

    def describe(self, one: str, other: str) -> str:
        return f"{one} and {other} have the same ids for what seem to be different records: {self.differences}"


def is_watched(rules: RecordRules) -> bool:
    """Whether ids are shared only by default. A user who has set `id_scope` has answered the question."""
    return bool(rules.data.id) and "id_scope" not in rules.data.model_fields_set


def rows_with(keys: np.ndarray, tables: Iterable[pa.Table], rules: RecordRules) -> pa.Table:
    return values.concat(table.filter(np.isin(rules.identity.ids(table), keys)) for table in tables)


def refuse_own_numbering(one: pa.Table, other: pa.Table, names: tuple[str, str], rules: RecordRules) -> None:
    if (found := compare_records(one, other, rules)).differences:
        raise InputError(
            f'{found.describe(*names)} If a source numbers its own rows, add id_scope = "source" to its table. '
            + IF_THE_SAME
        )


def compare_records(one: pa.Table, other: pa.Table, rules: RecordRules) -> SharedIds:
    data, ids = rules.data, rules.identity.ids
    shared = set(one.column_names) & set(other.column_names) - {*data.id, data.media}
    ignored = [data.media, data.label] if shared - {data.label, *RESERVED} else [data.media]  # labellers may disagree
    return compare(one, other, (ids(one), ids(other)), data.id, ignored)


def compare(
    one: pa.Table,
    other: pa.Table,
    keys: tuple[np.ndarray, np.ndarray],
    ids: Sequence[str],
    ignored: Collection[str | None] = (),
) -> SharedIds:
    """`keys` are the hashes of each table's ids, and `ids` the columns of `one` that hold them."""
    shared, here, there = np.intersect1d(*keys, return_indices=True)
    here, there = here[shared != 0], there[shared != 0]
    count, one, other = len(here), one.take(here[:SAMPLE]), other.take(there[:SAMPLE])
    spelt = _texts(one[ids[0]])
    by_id = pa.array(sorted(range(len(one)), key=lambda row: (len(spelt[row]), spelt[row])), pa.int64())
    one, other = one.take(by_id), other.take(by_id)
    differs = {}
    for name in (name for name in one.column_names if name in other.column_names):
        if name not in (*ids, *ignored, *RESERVED, *PROVENANCE):
            ours, theirs = _in_one_spelling(one[name], other[name])
            both = (ours != 0) & (theirs != 0)
            if _agreement(ours[both], theirs[both]) > SURE:
                return SharedIds(count, are_same=True)
            differs[name] = (ours != theirs) & both
    if 2 * (differing := int(np.any(list(differs.values()), axis=0).sum())) <= len(one):
        return SharedIds(count)
    name = max(differs, key=lambda name: differs[name].sum())
    row = int(differs[name].argmax())
    which = ", ".join(f"{key} = {one[key][row]}" for key in ids)
    example = f'For {which}, {name} is "{one[name][row]}" in one and "{other[name][row]}" in the other.'
    return SharedIds(count, differences=f"{differing} of {len(one)} differ. {example}")


def better_id(one: pa.Table, other: pa.Table, ids: Sequence[str]) -> str | None:
    """Another column, such as an email address, by which some records of the two tables are the same."""
    for name in (name for name in one.column_names if name in other.column_names and name not in (*ids, *RESERVED)):
        if one[name].type == other[name].type == pa.string():
            keys = hash_column(one[name], loose=False), hash_column(other[name], loose=False)
            is_unique = all(len(np.unique(each)) >= 0.99 * len(each) for each in keys)
            if is_unique and (found := compare(one, other, keys, [name], ids)).count and not found.differences:
                return name
    return None


def _texts(column: pa.ChunkedArray) -> list[str]:
    return values.as_text(column).fill_null("").to_pylist()


def _in_one_spelling(one: pa.ChunkedArray, other: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Hashes that are equal where "M" stands beside "Male", 33 beside "25-34", or a code beside its word."""
    ours, theirs = hash_column(one, loose=True), hash_column(other, loose=True)
    ours[values.is_missing(one)] = theirs[values.is_missing(other)] = 0
    is_within = np.array([_one_holds_the_other(*pair) for pair in zip(_texts(one), _texts(other), strict=True)], bool)
    if 2 * is_within.sum() > len(ours):  # the side with fewer values has the bands, and stands for both
        bands = min(ours, theirs, key=lambda hashes: len(set(hashes)))
        return np.where(is_within, bands, ours), np.where(is_within, bands, theirs)
    pairs = list(zip(ours.tolist(), theirs.tolist(), strict=True))
    if 2 * max(len(set(ours)), len(set(theirs))) <= len(pairs):
        partner: dict[int, int] = {}
        for (our, their), _ in Counter(pairs).most_common():
            if their not in partner and our not in partner.values():
                partner[their] = our
        recoded = np.array([partner.get(their, their) for _, their in pairs], np.uint64)
        if (recoded == ours).sum() >= 0.9 * len(pairs):
            return ours, recoded
    is_near = [are_near(*pair) for pair in zip(_texts(one), _texts(other), strict=True)]
    is_word = 2 * len(set(ours)) <= len(ours) or len(ours) < 10  # two names or addresses may be near by chance
    return ours, np.where(np.array(is_near, bool) & is_word, ours, theirs)


def _one_holds_the_other(one: str, other: str) -> bool:
    ours, theirs = read_band(one), read_band(other)
    return bool(ours and theirs and ours != theirs and (ours.holds(theirs) or theirs.holds(ours)))


def _agreement(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Cohen's kappa, or 0 where there are too few rows to tell. The rows are in the order of their ids."""
    if len(ours) < 3:
        return 0
    mine = Counter(ours.tolist())
    chance = sum(mine[value] * times for value, times in Counter(theirs.tolist()).items()) / len(ours) ** 2
    chance = max(chance, float((ours[1:] == theirs[:-1]).mean()))  # two files sorted alike agree with a neighbour too
    agreed = float((ours == theirs).mean())
    is_telling = chance < 0.9 and (agreed - chance) * len(ours) ** 0.5 > 2 * (chance * (1 - chance)) ** 0.5
    return (agreed - chance) / (1 - chance) if is_telling else 0
