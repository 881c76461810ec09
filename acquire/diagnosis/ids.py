"""Ids that differ only in case. They may be two records, as with the ids of videos, or one that is counted twice."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.hashing import mix
from acquire.core.terminal import counted
from acquire.records.open_ledger import OpenLedger
from acquire.records.stored import StoredRecords


def ids_that_differ_by_case(opened: OpenLedger) -> list[str]:
    """A sentence, if the records that count have any."""
    view, names = opened.view, opened.spec.data.id
    if not names or opened.spec.data.id_case:
        return []
    stored, identity = opened.records(), view.rules.identity
    tables = [(owner, batch.table) for owner, batch in view.owned.batches.items()]
    if not _has_text_ids(stored, names) and not any(
        table.schema.field(name).type == pa.string() for _, table in tables for name in names if len(table)
    ):
        return []
    tables += [(source.number, table) for source, table in stored.scan(stored.usable, whole=False)]
    tables = [(owner, table) for owner, table in tables if set(names) <= set(table.column_names)]
    if not len(held := values.concat(table.select(names) for _, table in tables)):
        return []
    scopes = np.concatenate(
        [np.full(len(table), owner if owner in identity.scoped else 0, np.uint64) for owner, table in tables]
    )
    ids = identity.ids(held)
    first = np.unique(mix(ids) ^ scopes, return_index=True)[1]
    first = first[ids[first] != 0]
    held = held.take(first)
    folded = identity.ids(pa.table({name: pc.utf8_lower(values.as_text(held[name])) for name in names}))
    folded = mix(folded) ^ scopes[first]
    order = np.argsort(folded, kind="stable")
    if not len(twice := np.flatnonzero(folded[order][1:] == folded[order][:-1])):
        return []
    one, other = (", ".join(map(str, row.values())) for row in held.take(order[twice[0] : twice[0] + 2]).to_pylist())
    return [
        f'{counted(len(twice), "record")} may be counted twice: ids such as "{one}" and "{other}" differ only in case. '
        'If they are the same, set [data] id_case = "ignore", and if not, "keep".'
    ]


def _has_text_ids(stored: StoredRecords, names: list[str]) -> bool:
    for table in stored.store.tables:
        ours = stored.rules.our_names([name for name, _ in table.columns], stored.source_of(table))
        if any(name in names and kind == pa.string() for name, (_, kind) in zip(ours, table.columns, strict=True)):
            return True
    return False
