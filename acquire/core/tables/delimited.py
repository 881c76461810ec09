"""CSV, TSV and their kin, as tables of text. Python's parser studies and checks a file, and Arrow's reads it."""

import csv
import io
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from acquire.core.errors import InputError
from acquire.core.tables import files, layout
from acquire.core.tables.options import BATCH_ROWS, MAX_RECORD_BYTES, TOO_LONG, Options
from acquire.core.values.arrays import null_where, strings

SEPARATORS = "\t;|,"  # a tie goes to the one that is rarest inside values
BLOCK_BYTES = MAX_RECORD_BYTES // 2  # Arrow takes no record that spans more than two blocks
csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    spaced: bool = False  # a space follows each separator

    def rows(self, lines: Iterable[str], strict: bool = False) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=self.spaced, strict=strict)


def find_encoding(file: str, options: Options) -> str:
    """The one that was set, or else the kind of Unicode that the first bytes show."""
    with files.open_stream(file) as stream:
        marked = json.detect_encoding(stream.read(4))
    return marked if options.encoding is None or marked != "utf-8" else options.encoding


@contextmanager
def open_lines(file: str, encoding: str, limit: int = MAX_RECORD_BYTES) -> Iterator[Iterator[str]]:
    with io.TextIOWrapper(files.open_stream(file), encoding, newline="") as text:
        try:
            yield _lines(text, limit) if limit > 0 else text
        except UnicodeError:
            raise InputError(
                f"it is not {encoding.removesuffix('-sig').upper()} text. "
                'Save it as UTF-8, or name its encoding: for most Windows text, set `encoding = "cp1252"`.'
            ) from None


def read(file: str, options: Options) -> tuple[str, Iterator[pa.Table]]:
    """The separator, and at least one table, so that a file with no records still shows its columns."""
    encoding = find_encoding(file, options)
    with open_lines(file, encoding) as lines:
        sample = list(islice(_up_to(lines, 2 * MAX_RECORD_BYTES), layout.SAMPLE_ROWS + (options.header_row or 0)))
    if sample and (sample[0].count("\0") > 1 or sample[0].startswith("%PDF")):
        raise InputError("it is not a text table. Unpack it, or give it the extension of its format, such as .parquet.")
    if sample and re.match(r'\s*(<(!doctype|html|\?xml)|\[?\s*\{")', sample[0], re.IGNORECASE):
        raise InputError(f"it starts with {sample[0].strip()[:20]}, so it is not CSV. JSON needs the extension .jsonl.")
    try:
        dialect = _find_dialect(file, encoding, sample, options)
    except csv.Error:
        raise InputError(f"a record has an unclosed quote, or {TOO_LONG}") from None
    return dialect.separator, _tables(file, encoding, dialect, sample, options.header_row)


def _tables(
    file: str, encoding: str, dialect: Dialect, sample: list[str], header_row: int | None
) -> Iterator[pa.Table]:
    place, names = layout.find_header(list(dialect.rows(sample)), header_row)

    def checked_rows() -> Iterator[list[str]]:
        return _checked_rows(file, encoding, dialect, place, len(names))

    given = 0
    if encoding.removesuffix("-sig") == "utf-8" and not dialect.spaced:
        deque(islice(header := dialect.rows(sample), place + 1), maxlen=0)
        # Arrow forgives stray quotes: it drops one in the midst of a value, and an open one joins rows into a cell.
        text = rb'[^"\r\n%s]' % re.escape(dialect.separator.encode())
        if checked := dialect.quoted and _holds(file, rb'"(?<=%s")%s' % (text, text)):
            deque(checked_rows(), maxlen=0)
        with suppress(pa.ArrowInvalid):  # Python's parser then goes on, or names the line that is wrong
            for table in _read_with_arrow(file, dialect, header.line_num, names):
                if not checked and any(_has_line_break(column) for column in table.columns):
                    deque(checked_rows(), maxlen=0)
                    checked = True
                given += len(table)
                yield table
            return
    yield from from_rows(islice(checked_rows(), given, None), names)


def from_rows(rows: Iterator[Sequence[str]], names: list[str]) -> Iterator[pa.Table]:
    yield pa.Table.from_arrays([strings([])] * len(names), names=names)
    while batch := list(islice(rows, max(1, 4 * BATCH_ROWS // len(names)))):
        columns = [strings(cells) for cells in zip(*batch, strict=True)]
        empty = strings([""])[0]
        yield pa.Table.from_arrays([null_where(pc.equal(column, empty), column) for column in columns], names=names)


def _lines(text: io.TextIOWrapper, limit: int) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
        if len(line) > limit:
            raise InputError(f"line {number:,} {TOO_LONG}")
        yield line


def _up_to(lines: Iterable[str], characters: int) -> Iterator[str]:
    for line in lines:
        yield line
        if (characters := characters - len(line)) < 0:
            return


def _find_dialect(file: str, encoding: str, sample: list[str], options: Options) -> Dialect:
    told = re.fullmatch(r'"?sep=(.)"?[\r\n]+', sample[0]) if sample else None  # Excel's first line
    body = sample[(options.header_row or 1) - 1 :]

    def fit(dialect: Dialect) -> tuple[float, bool, int]:
        rows = list(dialect.rows(body))
        width, share = layout.usual_width(rows)
        header: list[str] = next((row for row in rows if layout.filled(row)), [])
        if len(header) == 1 and not layout.may_have_title(rows):  # one column, whose values hold this mark
            return 0, False, 1
        return (share if width > 1 else 0.5 * (len(header) > 1)), len(header) == width, width

    separator = options.separator or (told and told[1])
    candidates = separator or [mark for mark in SEPARATORS if any(mark in line for line in body)]
    dialects = [Dialect(mark, spaced=_is_spaced(body, mark)) for mark in candidates]
    dialect = max(dialects, key=fit, default=Dialect(","))
    if not separator and fit(dialect)[0] == 0:  # one column
        dialect = Dialect("\t" if files.suffix(file) == ".tsv" else ",")
    if dialect.separator == "\t" and not _quotes_are_sound(file, encoding, dialect):
        return replace(dialect, quoted=False)  # in much TSV a quote is just a character
    return dialect


def _is_spaced(lines: list[str], separator: str) -> bool:
    bare = [re.sub(r'"[^"]*"', '""', line).rstrip("\r\n") for line in lines]
    spaces = [
        line.count(separator + " ") == line.removesuffix(separator).count(separator)
        for line in bare
        if separator in line
    ]
    return sum(spaces) > len(spaces) / 2


def _holds(file: str, pattern: bytes) -> bool:
    """Whether the file's bytes match a pattern that starts with a quote."""
    with files.open_stream(file) as stream:
        return any(b'"' in block and re.search(pattern, block) for block in iter(lambda: stream.read(1 << 20), b""))


def _quotes_are_sound(file: str, encoding: str, dialect: Dialect) -> bool:
    if not _holds(file, b'"'):
        return True
    with open_lines(file, encoding) as lines:
        try:
            deque(dialect.rows(lines, strict=True), maxlen=0)
        except csv.Error:
            return False
    return True


def _checked_rows(file: str, encoding: str, dialect: Dialect, place: int, width: int) -> Iterator[list[str]]:
    with open_lines(file, encoding) as lines:
        rows = dialect.rows(lines, strict=True)
        line = 1
        try:
            for number, row in enumerate(rows):
                if number > place and len(row) == width:
                    yield row
                elif number > place and layout.filled(row):
                    raise InputError(
                        f"line {line:,} ({dialect.separator.join(row)[:40]!r}) has {len(row)} of the header's {width} "
                        f"cells. Correct or delete it: a value that holds {dialect.separator!r} goes in double quotes. "
                        "If the header is not the one meant, set `separator` or `header_row`."
                    )
                line = rows.line_num + 1
        except csv.Error as error:
            if "limit" in str(error):
                raise InputError(f"the record at line {line:,} has an unclosed quote, or {TOO_LONG}") from None
            raise InputError(
                f'line {line:,} has a stray or unclosed quote. Close it, and write a quote inside a value as "".'
            ) from None


def _read_with_arrow(file: str, dialect: Dialect, skip: int, names: list[str]) -> Iterator[pa.Table]:
    # No row handler and no encoding: Arrow's threads would call Python, which aborts a process that is exiting.
    reading = pyarrow.csv.ReadOptions(block_size=BLOCK_BYTES, skip_rows=skip, column_names=names)
    quote = '"' if dialect.quoted else False
    parsing = pyarrow.csv.ParseOptions(delimiter=dialect.separator, quote_char=quote, newlines_in_values=True)
    texts = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
    )
    yield from from_rows(iter([]), names)
    with files.open_stream(file) as stream:
        for batch in pyarrow.csv.open_csv(stream, reading, parsing, texts):
            yield pa.Table.from_batches([batch])


def _has_line_break(column: pa.ChunkedArray) -> bool:
    contents = (chunk.buffers()[2] for chunk in column.chunks)
    return any(b"\n" in text or b"\r" in text for text in (content.to_pybytes() for content in contents if content))
