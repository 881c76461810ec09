"""Gives every source's records the campaign's own column names and values."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from acquire.core import values
from acquire.core.hashing import digest_file, distinct
from acquire.core.values.numbers import exact_numbers
from acquire.core.values.text import spell
from acquire.sources.shuffle import ROW

RECORD, CONTENT, WITHHELD = "_record", "_content", "_withheld"
RESERVED = (RECORD, ROW, CONTENT, WITHHELD)
PROVENANCE = ("_record", "_source", "_kind", "_round", "_order", "_outcome", "_cost", "_labelled_by", "_confidence")
_KEPT_TYPES = (pa.types.is_integer, pa.types.is_float32, pa.types.is_float64, pa.types.is_boolean, pa.types.is_string)
_KEPT_WHOLE = (pa.types.is_date, pa.types.is_timestamp, pa.types.is_decimal128, pa.types.is_binary)


class Columns:
    """The first spelling of a column's name stands for every other: `Dest State` for `dest_state`."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.known = list(dict.fromkeys(names))
        self.settled: dict[tuple[str, ...], list[str]] = {}

    def unify(self, names: list[str]) -> list[str]:
        if tuple(names) not in self.settled:
            others = [name for name in self.known if name not in names and name not in RESERVED]
            unified: list[str] = []
            for name in names:
                if name not in self.known and name not in RESERVED:
                    name = values.find_column([other for other in others if other not in unified], name) or name
                while not name or name.lower() in map(str.lower, unified):  # DuckDB ignores the case of a name
                    name += "_2"
                unified.append(name)
            self.known += [name for name in unified if name not in self.known]
            self.settled[tuple(names)] = unified
        return self.settled[tuple(names)]


def renamed(names: list[str], rename: Mapping[str, str]) -> list[str]:
    found = {values.find_column(names, theirs): ours for theirs, ours in rename.items()}
    return [found.get(name, name) for name in names]


def map_values(table: pa.Table, maps: Mapping[str, Mapping[str, Any]]) -> pa.Table:
    """Replace a vendor's values, whatever their case or spacing, with the campaign's."""
    for column, ours in maps.items():
        if name := values.find_column(table.column_names, column):
            new = {values.fold(theirs): spell(value) for theirs, value in ours.items()}
            old, places = distinct(table[name])
            texts = pa.array([new.get(values.fold(text), text) or None for text in old.to_pylist()], pa.string())
            table = table.set_column(table.column_names.index(name), name, exact_numbers(texts).take(places))
    return table


def storable(table: pa.Table) -> pa.Table:
    """Any column that the ledger might not take, or give back changed, becomes text."""
    for place, field in enumerate(table.schema):
        inner = field.type.value_type if pa.types.is_list(field.type) else field.type
        if not any(test(inner) for test in _KEPT_TYPES) and not any(test(field.type) for test in _KEPT_WHOLE):
            table = table.set_column(place, field.name, values.as_text(table[place]))
    return table


def with_media(table: pa.Table, column: str, folder: Path) -> pa.Table:
    """Make the column's paths absolute, and add the hash of each file; none where it cannot be read."""
    if column not in table.column_names:
        return table.append_column(CONTENT, pa.nulls(len(table), pa.string()))
    paths = [text and folder / text for text in values.as_text(table[column]).to_pylist()]
    table = table.append_column(CONTENT, pa.array([digest_file(path) if path else None for path in paths], pa.string()))
    return table.set_column(
        table.column_names.index(column), column, pa.array([path and str(path) for path in paths], pa.string())
    )
