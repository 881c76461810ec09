"""A label order as a spreadsheet, and the answers in the tables that come back."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from acquire.core import values
from acquire.core.errors import InputError
from acquire.sources.base import Context
from acquire.sources.folder.received import hashes
from acquire.sources.labelling import RECORD, Classes, to_show
from acquire.sources.splitting import Rows

TO_LABEL = "to_label.csv"
WORKER = "worker"
_WORKER_COLUMNS = (WORKER, "worker_id", "annotator", "participant_id")  # as crowds' own tables name it


class Sheet:
    def __init__(self, records: Rows, context: Context, erased: Collection[str] = ()) -> None:
        self.records, self.context, self.erased = records, context, erased
        self.label = context.label or "label"
        self.wanted = Counter(record[RECORD] for record in records)
        self.own_columns = {name for record in records for name in to_show(record, context)}
        self.worker = next(name for name in _WORKER_COLUMNS if not values.find_column(self.own_columns, name))
        self.numbers: dict[tuple[str, ...], dict[tuple[Any, ...], Any]] = {}  # by the columns that name a record
        self.note = ""  # why some answers that seem to be there are not taken

    @property
    def needs_workers(self) -> bool:
        return len(self.records) > len(self.wanted)

    def blank(self) -> pa.Table:
        """A row for each answer that is wanted. The label is the last column."""
        to_fill = dict.fromkeys([self.worker, self.label] if self.needs_workers else [self.label])
        return values.to_table([{RECORD: None, **to_show(record, self.context), **to_fill} for record in self.records])

    def answers_in(self, rows: pa.Table, file: Path) -> pa.Table:
        """A worker's last row about a record is their answer. Rows with no label are still to be done."""
        columns = values.find_column(rows.column_names, self.label), self._added_column(rows, "label")
        naming = self._naming_columns(rows)
        if not naming or not any(columns):
            raise InputError(f'{file} needs the columns "{RECORD}" and "{self.label}", as {TO_LABEL} has them.')
        worker, confidence = self._added_column(rows, *_WORKER_COLUMNS), self._added_column(rows, "confidence")
        optional = {}
        if worker:
            optional[WORKER] = [name or None for name in values.as_key(rows[worker]).to_pylist()]
        if confidence:
            optional["confidence"] = values.as_numbers(rows[confidence], "confidence").to_pylist()
        numbers, names = self._numbers(tuple(naming)), _keys(rows, list(naming.values()))
        marks = hashes(rows, list(naming.values()))
        found: dict[tuple[Any, str | None], Rows] = {}
        for place, (name, said) in enumerate(zip(names, _first_filled(rows, columns), strict=True)):
            if said is None or marks[place] in self.erased:
                continue
            if name not in numbers:
                which = f"{', '.join(naming)} {', '.join(cell or '(blank)' for cell in name)}"
                raise InputError(f"{file} labels {which}, which is not in this order. Correct it, or move the row.")
            answer = {RECORD: numbers[name], "label": said} | {key: cells[place] for key, cells in optional.items()}
            found.setdefault((numbers[name], answer.get(WORKER)), []).append(answer)
        if not found:
            self._point_out(rows, file, known=[*columns, *naming.values(), worker, confidence])
        elif any(not who and self.wanted[number] > 1 for number, who in found):
            self.note = f'{file.name} has answers with no name in "{self.worker}", so they may be taken for another\'s'
        last = (answers[-1:] if who else answers[-self.wanted[number] :] for (number, who), answers in found.items())
        return values.to_table([answer for answers in last for answer in answers])

    def to_deliver(self, received: pa.Table) -> tuple[pa.Table, bool]:
        """The first answers, up to the number wanted, in the classes' own spelling; and whether that is all of them."""
        classes, lacking, answers = Classes(self.context.classes, self.context.takes_tags), self.wanted.copy(), []
        heard: set[tuple[Any, str]] = set()
        for answer in received.to_pylist():
            number, worker = answer[RECORD], answer.get(WORKER)
            if worker and (number, values.fold(worker)) in heard:  # "Ann" is "ann"
                continue
            heard.add((number, values.fold(worker)))
            if lacking[number] > 0 or number not in self.wanted:  # one that has been erased since was still paid for
                lacking[number] -= 1
                answers.append(answer | {"label": classes.read(answer["label"])})
        awaited = values.to_table([{RECORD: number} for number in +lacking])
        return values.to_table(answers), all(each in self.erased for each in hashes(awaited, awaited.column_names))

    def _point_out(self, rows: pa.Table, file: Path, known: list[str | None]) -> None:
        for name in self._added_columns(rows):
            if name not in known and any(cell is not None for cell in _first_filled(rows, [name])):
                self.note = f'{file.name} has "{name}" filled in, but answers are read from "{self.label}"'

    def _added_columns(self, rows: pa.Table) -> list[str]:
        return [name for name in rows.column_names if not values.find_column(self.own_columns, name)]

    def _added_column(self, rows: pa.Table, *names: str) -> str | None:
        """The first of these that the table has, and the records do not."""
        return next(filter(None, (values.find_column(self._added_columns(rows), name) for name in names)), None)

    def _naming_columns(self, rows: pa.Table) -> dict[str, str]:
        """A record is named by its number or, in a table from elsewhere, by its id. Each with the table's spelling."""
        for ours in ((RECORD,), self.context.id):
            theirs = {name: column for name in ours if (column := values.find_column(rows.column_names, name))}
            if len(theirs) == len(ours):
                return theirs
        return {}

    def _numbers(self, naming: tuple[str, ...]) -> dict[tuple[Any, ...], Any]:
        if naming not in self.numbers:
            asked = values.to_table([{name: record.get(name) for name in naming} for record in self.records])
            names = _keys(asked, asked.column_names)
            self.numbers[naming] = {name: record[RECORD] for name, record in zip(names, self.records, strict=True)}
        return self.numbers[naming]


def answer_id(rows: pa.Table) -> list[str]:
    return [name for name in (RECORD, WORKER) if name in rows.column_names]


def _first_filled(rows: pa.Table, names: Iterable[str | None]) -> Iterator[Any]:
    """For each row, the first of these cells that is not blank, or None."""
    for cells in zip(*(rows[name].to_pylist() for name in names if name), strict=True):
        trimmed = (cell.strip() if isinstance(cell, str) else cell for cell in cells)
        yield next((cell for cell in trimmed if cell not in (None, "")), None)


def _keys(rows: pa.Table, names: list[str]) -> list[tuple[Any, ...]]:
    return list(zip(*(values.as_key(rows[name]).to_pylist() for name in names), strict=True))
