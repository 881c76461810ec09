"""Records of any origin as Arrow tables, and tables of differing types as one, with no value lost."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa

from acquire.core.values.arrays import Column, try_cast
from acquire.core.values.text import as_text, spell


def to_table(records: Any) -> pa.Table:
    """A table from dicts, a DataFrame or Arrow data. A column of mixed types becomes text."""
    if isinstance(records, pa.RecordBatch):
        records = pa.Table.from_batches([records])
    if isinstance(records, pa.Table):
        return _table(records.column_names, records.columns) if records.num_columns else records
    if hasattr(records, "iloc") and hasattr(records, "columns"):
        return _from_frame(records)
    if hasattr(records, "__arrow_c_stream__") and hasattr(records, "schema"):
        return to_table(pa.table(records))
    if isinstance(records, str | bytes | Mapping) or not isinstance(records, Iterable):
        raise TypeError(f"Records are a list of dicts, a DataFrame or an Arrow table, not {type(records).__name__}.")
    rows = list(records)
    for kind in set(map(type, rows)):
        if not issubclass(kind, Mapping):
            raise TypeError(f"Each record must be a dict, not {kind.__name__}.")
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if rows and not names:
        raise TypeError("The records have no fields.")
    return _table(names, [_from_values([row.get(name) for row in rows]) for name in names])


def concat(tables: Iterable[pa.Table]) -> pa.Table:
    """The tables' rows together, by column name. A column that no one type holds exactly becomes text."""
    tables = list(tables)
    if not tables:
        return pa.Table.from_arrays([], names=[])
    if any(table.schema != tables[0].schema for table in tables):
        schema = common_schema(tables)
        tables = [conform(table, schema) for table in tables]
    return pa.concat_tables(tables)


def common_schema(tables: Iterable[pa.Table]) -> pa.Schema:
    """The narrowest schema that holds every value. Each table is looked at once, so they may be streamed."""
    kinds: dict[str, list[pa.DataType]] = {}
    empty: dict[str, pa.DataType] = {}
    beyond_floats = set()
    for table in tables:
        for name, column in zip(table.column_names, table.columns, strict=True):
            seen = kinds.setdefault(name, [])
            if column.null_count == len(column):
                if column.type != pa.null():
                    empty.setdefault(name, column.type)
                continue
            if column.type not in seen:
                seen.append(column.type)
            if pa.types.is_integer(column.type) and try_cast(column, pa.float64()) is None:
                beyond_floats.add(name)
    return pa.schema(
        (name, _widest(seen or [empty.get(name, pa.null())], name not in beyond_floats)) for name, seen in kinds.items()
    )


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table in a schema from `common_schema`."""
    if table.schema == schema:
        return table
    have = dict(zip(table.column_names, table.columns, strict=True))
    columns = []
    for field in schema:
        column = have.get(field.name)
        if column is None or column.null_count == len(column):
            columns.append(pa.nulls(len(table), field.type))
        else:
            columns.append(as_text(column) if field.type == pa.string() else column.cast(field.type))
    return pa.Table.from_arrays(columns, schema=schema)


def plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind


def distinct_names(names: Iterable[object]) -> list[str]:
    """Column names with each repeat numbered.

    >>> distinct_names(["score", "age", "score"])
    ['score', 'age', 'score_2']
    """
    given = [str(name) for name in names]
    taken, result = set(given), {}
    for name in given:
        unique, number = name, 1
        while unique in result or (number > 1 and unique in taken):
            number += 1
            unique = f"{name}_{number}"
        result[unique] = name
    return list(result)


def _widest(kinds: list[pa.DataType], fits_floats: bool) -> pa.DataType:
    if len(kinds) == 1:
        return kinds[0]
    whole = [pa.types.is_integer(kind) and (fits_floats or kind != pa.uint64()) for kind in kinds]
    if all(whole):
        return pa.int64()
    if fits_floats and all(is_whole or pa.types.is_floating(kind) for is_whole, kind in zip(whole, kinds, strict=True)):
        return pa.float64()
    return pa.string()


def _table(names: Iterable[object], columns: list[Column]) -> pa.Table:
    plain = [column if (kind := plain_type(column.type)) == column.type else column.cast(kind) for column in columns]
    return pa.Table.from_arrays(plain, names=distinct_names(names))


def _from_frame(frame: Any) -> pa.Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):  # a named index is data
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, series in frame.items():
        try:
            columns.append(None if series.dtype == object else pa.array(series))
        except (pa.ArrowException, TypeError):
            columns.append(None)
        if columns[-1] is None:
            gaps = series.isna()
            columns[-1] = _from_values([None if gap else value for value, gap in zip(series, gaps, strict=True)])
    return _table(frame.columns, columns)


def _from_values(values: list[Any]) -> Column:
    kinds = set(map(type, values)) - {type(None)}
    if any(kind.__module__ == "numpy" for kind in kinds):
        return _from_values([value.tolist() if hasattr(value, "tolist") else value for value in values])
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            column = pa.array(values)
            if kinds <= {str, int, float, bool, Decimal} or _holds(column, values):
                return column
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            pass
    # Half an emoji, as a clipped JSON string has, cannot be stored as UTF-8: keep its escape.
    return pa.array([text and text.encode(errors="backslashreplace") for text in map(spell, values)], pa.string())


def _holds(column: pa.Array, values: list[Any]) -> bool:
    """Whether Arrow kept the values: it fills in missing keys, drops zones, and Parquet cannot store {}."""
    storable = "struct<>" not in str(column.type) and not isinstance(column.type, pa.BaseExtensionType)
    return storable and column.to_pylist() == values
