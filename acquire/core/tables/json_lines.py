"""JSON Lines, or one JSON list of objects. Arrow reads plain blocks, and Python any that Arrow would alter."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from acquire.core.errors import InputError
from acquire.core.tables import delimited, files
from acquire.core.tables.options import MAX_RECORD_BYTES, Options
from acquire.core.values.records import to_table

BLOCK_CHARACTERS = 8 << 20
SAMPLE_LINES = 200
_PLAIN = (pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.null())


def read(file: str, options: Options) -> Iterator[pa.Table]:
    encoding = delimited.find_encoding(file, options)
    with files.open_stream(file) as stream:
        is_list = stream.read(256).decode(encoding, "ignore").lstrip().startswith("[")
    with delimited.open_lines(file, encoding, limit=-1 if is_list else MAX_RECORD_BYTES) as lines:
        if is_list:
            yield _table(_parse("".join(lines), 1))
            return
        line, rows = 1, 0
        for block in _blocks(lines):
            table = _with_arrow(block, _with_python(block[:SAMPLE_LINES], line).schema)
            yield (table := _with_python(block, line) if table is None else table)
            line, rows = line + len(block), rows + len(table)
    if not rows:
        raise InputError('it is empty. Write one record on each line, like {"id": 1}.')


def _blocks(lines: Iterable[str]) -> Iterator[list[str]]:
    block, size = [], 0
    for line in lines:
        block.append(line)
        if (size := size + len(line)) >= BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block


def _with_arrow(lines: list[str], schema: pa.Schema) -> pa.Table | None:
    """The lines as a table of `schema`, if they fit it exactly. Left to guess, Arrow would turn text into dates."""
    import pyarrow.json

    if any(kind not in _PLAIN for kind in schema.types) or {line[0] for line in lines} != {"{"}:
        return None
    stream = pa.BufferOutputStream()  # Arrow's own memory, which its threads can free without Python
    size = stream.write("".join(lines).encode())
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=size)
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    try:
        table = pyarrow.json.read_json(pa.BufferReader(stream.getvalue()), reading, parsing)
        table.validate(full=True)
    except pa.ArrowException:
        return None
    floats = (column for column in table.columns if column.type == pa.float64())
    is_exact = all((pc.max(pc.abs(column)).as_py() or 0) < 2**53 for column in floats)
    return table if is_exact and len(table) == len(lines) else None


def _with_python(lines: list[str], first: int) -> pa.Table:
    return _table([_parse(line, number) for number, line in enumerate(lines, first) if not line.isspace()])


def _table(records: Any) -> pa.Table:
    try:
        return to_table(records)
    except TypeError as error:
        raise InputError(f'{error} Write each like {{"id": 1}}.') from None


def _parse(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line += min(error.lineno - 1, text.rstrip().count("\n"))
        raise InputError(f"line {line:,} is not JSON ({error.msg}). Put each record on a line of its own.") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"line {line:,} cannot be read: {error}") from None
