"""Finds the records of the people whom a condition picks, and the hashes and values by which they are known again."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.dataset import hash_rows
from acquire.core.errors import InputError, suggest
from acquire.corrections.mentions import SHORTEST_TELLING, Clue, clues_in
from acquire.ledger.facts import Outcome
from acquire.ledger.record_store import RECORD
from acquire.records.columns import PROVENANCE, visible, with_column
from acquire.records.conditions import Condition
from acquire.records.erased import content_hashes, delivered_hashes, new_marks, value_hashes
from acquire.records.identity import OWNED, KnownRecords
from acquire.records.keys import NOBODY
from acquire.records.rules import SourceRules
from acquire.records.view import View

TELLS_APART = 0.9  # the share of records whose values must differ, for columns to pick a person out
FEWEST_TO_TELL = 10  # different values, from which a column is no mere category, such as a sex or a region
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_NAME_OR_NUMBER = re.compile(r"[^\W\d_]|\d{9}")  # and not a measurement or a date, which others may have by chance


@dataclass(frozen=True)
class Rows:
    """Some records of one source, as they came and under the campaign's names."""

    source: SourceRules
    delivered: pa.Table
    table: pa.Table

    def filter(self, mask: np.ndarray) -> "Rows":
        return Rows(self.source, self.delivered.filter(mask), self.table.filter(mask))


@dataclass
class Variety:
    """Of the values in some columns. Each batch is counted by itself, since two vendors may sell the same people."""

    given: int = 0
    different: int = 0
    has_many_values: bool = False
    is_of_names: bool = False  # some batch has many values, and hardly any twice

    def add(self, hashes: np.ndarray) -> None:
        given, different = int(np.count_nonzero(hashes)), len(np.unique(hashes[hashes != 0]))
        self.given += given
        self.different += different
        if different >= FEWEST_TO_TELL:
            self.has_many_values = True
            self.is_of_names |= different >= TELLS_APART * given

    @property
    def tells_records_apart(self) -> bool:
        return self.is_of_names or self.different >= TELLS_APART * self.given > 0


class People:
    """The records that fit, those that the campaign takes for the same records, and generated copies of their text."""

    def __init__(self, view: View, where: str) -> None:
        self.view, self.identity, self.condition = view, view.rules.identity, Condition(where, "erase")
        self.asked = clues_in(where)
        self._known = self._fitting()
        self.rows = [rows.filter(is_theirs) for rows, is_theirs in self._judged() if is_theirs.any()]
        self.texts = {pair for rows in self.rows for pair in _texts(rows.table)}  # a column, and a value of theirs
        self.shared_addresses: set[str] = set()  # columns in which a record that stays has an e-mail address of theirs
        self._variety = defaultdict[tuple[str, ...], Variety](Variety)
        self._marks = self._possible_marks()
        self._compare_with_others()
        self.rows += self._generated_copies()

    @property
    def records(self) -> np.ndarray:
        bought = [rows.table[RECORD].to_numpy() for rows in self.rows if rows.source.number > OWNED]
        return np.concatenate([np.zeros(0, np.int64), *bought])

    @property
    def owned(self) -> int:
        return sum(len(rows.table) for rows in self.rows if rows.source.number <= OWNED)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(rows.source.name for rows in self.rows))

    def fits(self, table: pa.Table, source: SourceRules) -> np.ndarray:
        named = with_column(table, "_source", pa.repeat(source.name, len(table)))
        return self.condition.fits(named, dates=source.dates)

    def can_be_asked_of(self, table: pa.Table) -> bool:
        """Whether the table has the records' own columns that the condition names, and it names some."""
        own = [name for name in self.condition.columns if name not in PROVENANCE]
        return bool(own) and all(values.find_column(table.column_names, name) for name in own)

    def clues(self) -> list[Clue]:
        """What a reply that held one of them would say."""
        clues = [*self.asked, *({column: text} for column, text in self._telling_texts())]
        for rows in self.rows:
            names = rows.table.column_names
            if self.identity.id and not rows.source.is_generated:
                cells = rows.table.select([name for name in self.identity.id if name in names])
            else:
                cells = visible(rows.delivered)
            texts = {name: values.as_text(cells[name]) for name in cells.column_names}
            clues += [{name: text for name, text in row.items() if text} for row in pa.table(texts).to_pylist()]
        return clues

    def marks(self) -> pa.Table:
        """As the ledger keeps them. None fits a record that stays, unless it cannot be told from theirs."""
        marks = []
        for rows in self.rows:
            marks.append(new_marks(rows.source.name, delivered_hashes(rows.delivered)))
            if self.identity.id and not rows.source.is_generated:
                marks.append(new_marks(rows.source.name, self.identity.ids(rows.table)))
        for (origin, columns), hashes in self._marks.items():
            if not columns:
                marks.append(new_marks(origin, hashes))
            elif self._picks_people_out(columns):
                marks.append(new_marks(origin, hashes, json.dumps(columns)))
        return pa.concat_tables([new_marks("", np.zeros(0, np.uint64)), *marks])

    def unmarked_columns(self) -> list[str]:
        """Those that the condition names, if several records fit each of its values and others may yet come."""
        if len(self.records) + self.owned <= len(self.asked) or not all(self.asked):
            return []
        named = {tuple(sorted(clue)) for clue in self.asked}
        unmarked = (each for each in named if ("", each) not in self._marks or not self._picks_people_out(each))
        return sorted(" and ".join(each) for each in unmarked if not self._has_id(each))

    def _has_id(self, columns: Collection[str]) -> bool:
        return any(values.find_column(columns, name) for name in self.identity.id)

    def _picks_people_out(self, columns: tuple[str, ...]) -> bool:
        """For an address, or for columns that the condition names. One person may have many records."""
        subjects = [*self.view.rules.data.most_per, *(name for name, text in self.texts if _ADDRESS.fullmatch(text))]
        if any(values.find_column(columns, name) for name in subjects):
            return True
        variety = self._variety[columns]
        return variety.tells_records_apart or (len(columns) == 1 and variety.has_many_values)

    def _everything(self) -> Iterator[Rows]:
        owned, stored = self.view.owned, self.view.stored
        for number, batch in owned.batches.items():
            yield Rows(owned.sources[number], batch.table, batch.table)
        for found in stored.scan_both(~np.isin(stored.outcome, (Outcome.IN_DOUBT, Outcome.ERASED))):
            yield Rows(*found)

    def _fitting(self) -> KnownRecords:
        known, columns = KnownRecords(self.identity), {"_source"}
        for rows in self._everything():
            source = rows.source
            columns.update(rows.table.column_names)
            keys = self.identity.keys(
                rows.table.filter(self.fits(rows.table, source)), source.number, source.is_generated
            )
            keys = keys[keys.key != 0]
            known.add(keys, np.full(len(keys.key), source.number, np.uint16))
        for name in self.condition.columns:
            if len(columns) > 1 and not values.find_column(columns, name):
                raise InputError(f'No record has a column "{name}".{suggest(name, columns)} Nothing was erased.')
        return known

    def _judged(self) -> Iterator[tuple[Rows, np.ndarray]]:
        """Every record, and whether it is theirs."""
        for rows in self._everything():
            source, is_theirs = rows.source, self.fits(rows.table, rows.source)
            # With no id, a record that is alike but does not fit the condition is someone else's.
            if self.identity.id or self.identity.media or not self.can_be_asked_of(rows.table):
                keys = self.identity.keys(rows.table, source.number, source.is_generated)
                is_theirs = is_theirs | (self._known.owner(keys, source.number) != NOBODY)
            yield rows, is_theirs

    def _possible_marks(self) -> dict[tuple[str, tuple[str, ...]], np.ndarray]:
        """Hashes that know them at another vendor, by source and columns: of their content, or of some values."""
        found = defaultdict[tuple[str, tuple[str, ...]], list[np.ndarray]](list)
        for rows in self.rows:
            if self.identity.media or not self.identity.id or rows.source.is_generated:
                found[rows.source.name, ()] += content_hashes(rows.table, self.identity)
            elif self.identity.scoped:  # an export of theirs may be owned later, where their id means nothing
                found["owned", ()] += content_hashes(rows.table, self.identity)
        addresses = [{column: text} for column, text in self.texts if _ADDRESS.fullmatch(text)]
        alike = defaultdict(list)
        for clue in [*self.asked, *addresses]:
            is_own_numbering = bool(self.identity.scoped) and self._has_id(clue)
            if sum(map(len, clue.values())) >= SHORTEST_TELLING and not is_own_numbering:
                alike[tuple(sorted(clue))].append(clue)
        for columns, clues in alike.items():
            found["", columns].append(hash_rows(pa.Table.from_pylist(clues), columns))
        return {key: np.concatenate(hashes) for key, hashes in found.items()}

    def _compare_with_others(self) -> None:
        """Drop each mark and text that a record that stays has too, and learn which columns tell people apart."""
        column_sets = {columns for _, columns in self._marks if columns}
        for rows, is_theirs in self._judged():
            if rows.source.is_generated:
                continue
            for columns in column_sets | {(column,) for column, _ in self.texts}:
                self._variety[columns].add(value_hashes(rows.table, columns))
            others = rows.table.filter(~is_theirs)
            for (origin, columns), hashes in self._marks.items():
                kept = (
                    value_hashes(others, columns) if columns else np.concatenate(content_hashes(others, self.identity))
                )
                self._marks[origin, columns] = np.setdiff1d(hashes, kept)
            shared = _held_by(others, self.texts)
            self.shared_addresses |= {column for column, text in shared if _ADDRESS.fullmatch(text)}
            self.texts -= shared

    def _telling_texts(self) -> set[tuple[str, str]]:
        """Of the texts that only they have, those that nobody is likely to have by chance."""
        return {
            (column, text)
            for column, text in self.texts
            if _ADDRESS.fullmatch(text) or (self._variety[column,].is_of_names and _NAME_OR_NUMBER.search(text))
        }

    def _generated_copies(self) -> Iterator[Rows]:
        """A generator may have copied their name or their words into a record of its own."""
        telling = pa.array({text for _, text in self._telling_texts()}, pa.string())
        if not len(telling) or not any(source.is_generated for source in self.view.rules.sources.values()):
            return
        for rows, is_theirs in self._judged():
            if rows.source.is_generated:
                has_copy = np.zeros(len(rows.table), bool)
                for column in _text_columns(rows.table).values():
                    has_copy |= np.asarray(pc.is_in(column, telling))
                if (has_copy & ~is_theirs).any():
                    yield rows.filter(has_copy & ~is_theirs)


def _text_columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    names = [name for name in visible(table).column_names if name not in PROVENANCE]
    return {name: table[name] for name in names if table[name].type == pa.string()}


def _texts(table: pa.Table) -> Iterator[tuple[str, str]]:
    for name, column in _text_columns(table).items():
        for text in column.drop_null().unique().to_pylist():
            if len(text) >= SHORTEST_TELLING:
                yield name, text


def _held_by(table: pa.Table, texts: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Those of the texts that stand anywhere in the table."""
    wanted, held = pa.array({text for _, text in texts}, pa.string()), set()
    for column in _text_columns(table).values():
        held.update(column.filter(pc.is_in(column, wanted)).unique().to_pylist())
    return {(column, text) for column, text in texts if text in held}
