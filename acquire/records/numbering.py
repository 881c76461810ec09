"""Notices when two origins each number their own rows, so that one id means two records."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.errors import InputError
from acquire.core.hashing import hash_column
from acquire.records.columns import RESERVED
from acquire.records.intake import Intake

SAMPLE = 200


def is_watched(intake: Intake) -> bool:
    """Whether ids are shared only by default. A user who has set `id_scope` has answered the question."""
    return bool(intake.data.id) and "id_scope" not in intake.data.model_fields_set


def rows_with(keys: np.ndarray, tables: Iterable[pa.Table], intake: Intake) -> pa.Table:
    return values.concat(table.filter(np.isin(intake.rules.ids(table), keys)) for table in tables)


def refuse_own_numbering(one: pa.Table, other: pa.Table, names: tuple[str, str], intake: Intake) -> None:
    """Raise if most of the ids that both tables have come with different content."""
    data = intake.data
    _, here, there = np.intersect1d(intake.rules.ids(one), intake.rules.ids(other), return_indices=True)
    shared = [
        name
        for name in one.column_names
        if name in other.column_names and name not in (*data.id, *RESERVED, data.media)
    ]
    shared = [name for name in shared if name != data.label] or shared  # two labellers may well disagree
    differs = np.zeros((len(shared), len(here)), bool)
    for place, name in enumerate(shared):
        ours, theirs = hash_column(one[name].take(here), loose=True), hash_column(other[name].take(there), loose=True)
        differs[place] = (ours != theirs) & (ours != 0) & (theirs != 0)
    if 2 * (count := int(differs.any(axis=0).sum())) <= len(here):
        return
    column = int(differs.sum(axis=1).argmax())
    row, name = int(differs[column].argmax()), shared[column]
    which = ", ".join(f"{key} = {one[key][here[row]]}" for key in data.id)
    raise InputError(
        f"{names[0]} and {names[1]} seem each to number their own rows: {count} of {len(here)} shared ids come with "
        f'different content. For {which}, {name} is "{one[name][here[row]]}" in one and "{other[name][there[row]]}" '
        'in the other. If so, set [data] id_scope = "source". If one id is one record, set it to "campaign".'
    )
