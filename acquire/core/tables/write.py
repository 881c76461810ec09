"""Writes a table as CSV, TSV, JSON Lines or Parquet, so that the file is whole or not there."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from acquire.core.errors import InputError
from acquire.core.grammar import NUMBER
from acquire.core.tables import files
from acquire.core.values.arrays import Column, null_where, some, strings, whole_match
from acquire.core.values.records import to_table
from acquire.core.values.text import as_text, decimals_as_text

WRITTEN = (".csv", ".tsv", *files.JSON, *files.PARQUET)
_BARE_LINES = "HEADER false, QUOTE '', ESCAPE ''"
_FORMULA = r"^(?:\s*[=+@-]|[\t\r])"


def write_table(
    batches: Iterable[pa.Table | pa.RecordBatch] | pa.Table, path: str | Path, *, spreadsheet: bool = False
) -> int:
    """Write tables of one schema in the format of `path`'s extension, and return the number of rows.

    With `spreadsheet`, text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    path = Path(path).expanduser()
    suffix = files.suffix(path.name)
    if suffix not in WRITTEN:
        raise InputError(f"{path}: cannot write this format. End the name with one of {', '.join(WRITTEN)}.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Make it first.")
    rows = 0

    def counted() -> Iterator[pa.Table]:
        nonlocal rows
        for batch in [batches] if isinstance(batches, pa.Table) else batches:
            rows += len(batch)
            yield defused(to_table(batch)) if spreadsheet else to_table(batch)

    for stale in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):  # a killed write leaves its drafts
        stale.unlink(missing_ok=True)
    draft, piece = (path.absolute().with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp") for _ in range(2))
    try:
        if suffix in files.PARQUET:
            _write_parquet(counted(), draft)
        else:
            with pa.output_stream(draft, compression=files.compression(path.name)) as stream:
                _write_text(counted(), stream, suffix, piece)
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        piece.unlink(missing_ok=True)
    return rows


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> None:
    import pyarrow.parquet as pq

    head = next(tables, pa.Table.from_arrays([], names=[]))
    with pq.ParquetWriter(path, head.schema) as writer:
        for table in chain([head], tables):
            writer.write_table(table)


def _write_text(tables: Iterator[pa.Table], stream: pa.NativeFile, suffix: str, piece: Path) -> None:
    """DuckDB writes each table to the file `piece`, which is then added to the stream."""
    import duckdb

    is_json, is_list, is_first = suffix in files.JSON, suffix == ".json", True
    with duckdb.connect() as database:

        def add(columns: list[Column], select: str, settings: str) -> None:
            database.register("cells", pa.Table.from_arrays(columns, [f"c{place}" for place in range(len(columns))]))
            try:
                options = f"FORMAT csv, USE_TMP_FILE false, {settings}"
                database.execute(f"COPY (SELECT {select} FROM cells) TO {_literal(str(piece))} ({options})")
            except duckdb.IOException as error:
                raise OSError(str(error).removeprefix("IO Error: ")) from None
            with piece.open("rb") as written:
                shutil.copyfileobj(written, stream, 1 << 20)

        for table in tables:
            if not table.num_columns or (is_json and not len(table)):
                continue
            if is_json:
                columns, record = _as_json(table)
                if is_list and is_first:
                    add([column[:1] for column in columns], f"'[' || {record}", _BARE_LINES)
                    columns = [column[1:] for column in columns]
                add(columns, f"',' || {record}" if is_list else record, _BARE_LINES)
            else:
                settings = "HEADER false, DELIMITER " + _literal("\t" if suffix == ".tsv" else ",")
                if is_first:  # DuckDB's own header would rename one of "a" and "A"
                    add([strings([name]) for name in table.column_names], "*", settings)
                add([each if pa.types.is_integer(each.type) else _spelt(each) for each in table.columns], "*", settings)
            is_first = False
    if is_list:
        stream.write(b"[]\n" if is_first else b"]\n")


def _spelt(column: Column) -> Column:
    """As `as_text` gives it, but a decimal keeps its places."""
    return decimals_as_text(column) if pa.types.is_decimal(column.type) else as_text(column)


def _as_json(table: pa.Table) -> tuple[list[Column], str]:
    """The columns to give DuckDB, and the SQL that makes an object of each row."""
    columns, pairs = [], []
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        kind = column.type
        if pa.types.is_floating(kind):
            column = null_where(pc.invert(pc.is_finite(column)), column)  # JSON has no infinity
        is_native = pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_float64(kind)
        is_native = is_native or pa.types.is_decimal128(kind)
        is_json_text = pa.types.is_nested(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        columns.append(column if is_native else _spelt(column))
        pairs.append(f"{_literal(name)}, c{place}{'::JSON' if is_json_text and not is_native else ''}")
    return columns, f"json_object({', '.join(pairs)})::VARCHAR"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def _has_any(text: Column, marks: bytes) -> bool:
    """False only if no cell has any of these characters. Looking through the raw bytes is quicker than a pattern."""
    buffers = (chunk.buffers()[2] for chunk in (text.chunks if isinstance(text, pa.ChunkedArray) else [text]))
    return any(mark in data for data in (buffer.to_pybytes() for buffer in buffers if buffer) for mark in marks)


def defused(table: pa.Table) -> pa.Table:
    """With an apostrophe before each text that a spreadsheet would run as a formula."""

    def defuse(text: Column) -> Column:
        if not _has_any(text, b"=+@-\t\r") or not some(risky := pc.match_substring_regex(text, _FORMULA)):
            return text
        formula = pc.and_not(risky, whole_match(text, NUMBER))
        return pc.if_else(formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)

    columns = [defuse(column) if column.type == pa.string() else column for column in table.columns]
    return pa.Table.from_arrays(columns, names=defuse(strings(table.column_names)).to_pylist())


def undefused(table: pa.Table) -> pa.Table:
    """Without the apostrophes that `defused` adds."""
    pattern = f"^'({_FORMULA.removeprefix('^')})"
    columns = [
        pc.replace_substring_regex(column, pattern, r"\1")
        if column.type == pa.string() and _has_any(column, b"'")
        else column
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, names=table.column_names)
