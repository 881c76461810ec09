"""Checks, de-duplicates and counts what arrives: records, or labels for records already bought."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.errors import InputError
from acquire.core.values.numbers import exact_numbers
from acquire.engine.state import State
from acquire.engine.stored import Stored
from acquire.ledger.entry import Entry
from acquire.ledger.journal import Journal
from acquire.ledger.store import DUPLICATE, KEPT, REJECTED, SURPLUS
from acquire.records import numbering
from acquire.records.columns import RECORD
from acquire.records.identity import OWNED, VALIDATION
from acquire.records.intake import Batch, Origin, has_value
from acquire.records.keys import NOBODY

FEWEST_TO_JUDGE = 5


@dataclass(frozen=True)
class Labels:
    """New labels, a row each, with the records that they belong to."""

    records: np.ndarray
    texts: list[str]
    confidence: np.ndarray
    batch: Batch

    def __len__(self) -> int:
        return len(self.records)

    @property
    def sizes(self) -> np.ndarray | None:
        return self.batch.sizes


class Receiver:
    """The `read` methods may raise, and change nothing. The `count` methods change the tally, and do not raise."""

    def __init__(self, state: State, journal: Journal) -> None:
        self.state, self.journal = state, journal
        self.shared_ids: defaultdict[tuple[Origin, int], list[pa.Table]] = defaultdict(list)
        self.judged: defaultdict[tuple[Origin, int], int] = defaultdict(int)

    def read_records(self, table: pa.Table, origin: Origin) -> Batch:
        intake = self.state.intake
        table.validate(full=True)
        return intake.judge(intake.shape(self._without_secrets(table), origin), origin)

    def count_records(self, batch: Batch, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
        """Each record's outcome, and the hits."""
        state, sound = self.state, batch.sound
        before = np.zeros(len(batch), np.uint16)
        before[sound] = state.identity.admit(batch.marks[sound], origin.number)
        new = sound & (before == NOBODY)
        outcomes = np.where(new, KEPT, np.where(sound, DUPLICATE, REJECTED)).astype(np.int8)
        counted = new & (not origin.labelled_later)
        hits, needed = state.tally.count(batch.groups[counted], None if batch.sizes is None else batch.sizes[counted])
        outcomes[counted] = np.where(needed, KEPT, SURPLUS)
        if before.any() and numbering.is_watched(state.intake):
            for owner in set(np.unique(before).tolist()) - {NOBODY, origin.number}:
                if self.judged[origin, owner] < numbering.SAMPLE // 4:
                    self.shared_ids[origin, owner].append(batch.rows.filter(before == owner)[: numbering.SAMPLE])
        return outcomes, hits

    def read_labels(self, table: pa.Table, entry: Entry) -> Labels:
        """The labels that this order asked for and has not had yet."""
        state, label, origin = self.state, self.state.spec.data.label, self.state.origins[entry.origin]
        table, names = self._without_secrets(table), table.column_names
        column = values.find_column(names, "label") or values.find_column(names, label or "")
        if len(table) and not (column and RECORD in names):
            raise InputError(f'labels need the columns "{RECORD}" and "label", but came with {", ".join(names)}.')
        stored, rows = Stored(state), {}
        wanted = stored.asked(entry.number)
        wanted[
            [record for (record,) in state.ledger.rows('SELECT record FROM labels WHERE "order" = ?', entry.number)]
        ] = False
        if len(table) and column:
            numbers = values.as_numbers(table[RECORD], RECORD, strict=False).fill_null(-1).to_pylist()
            awaited = set(np.flatnonzero(wanted).tolist())
            rows = {
                int(numbers[row]): row
                for row in np.flatnonzero(has_value(table, column))[::-1]
                if numbers[row] in awaited
            }
        records = np.array(sorted(rows), np.int64)
        table = table.take(np.array([rows[record] for record in records], np.int64)) if rows else pa.table({})
        texts = values.as_text(table[column]) if rows else pa.array([], pa.string())
        sure = values.find_column(table.column_names, "confidence")
        confidence = (
            np.asarray(values.as_numbers(table[sure], sure, strict=False)) if sure else np.full(len(rows), np.nan)
        )
        labelled = stored.table(np.isin(np.arange(stored.count), records))
        labelled = labelled.drop_columns([label] * (label in labelled.column_names)).append_column(
            label, exact_numbers(texts)
        )
        return Labels(records, texts.to_pylist(), confidence, state.intake.judge(labelled, origin))

    def count_labels(self, labels: Labels, entry: Entry, made_by: str) -> np.ndarray:
        spec = self.state.origins[entry.origin].spec
        accepted = ~(labels.confidence < (spec.threshold if spec else 0))
        for record, text, sure, taken in zip(
            labels.records.tolist(), labels.texts, labels.confidence.tolist(), accepted.tolist(), strict=True
        ):
            self.journal.line("labels", record, entry.number, text, None if np.isnan(sure) else sure, taken, made_by)
        sizes = None if labels.sizes is None else labels.sizes[accepted]
        return self.state.tally.count(labels.batch.groups[accepted], sizes)[0]

    def check_numbering(self) -> None:
        """Stop if the duplicates so far look like different records under the same ids."""
        state = self.state
        names = {VALIDATION: "[data] validation", OWNED: "[data] owned"}
        for (origin, owner), tables in self.shared_ids.items():
            count = sum(map(len, tables))
            if count < max(FEWEST_TO_JUDGE, 3 * self.judged[origin, owner]):
                continue
            self.judged[origin, owner], rows = count, values.concat(tables)
            self.journal.commit()
            if held := {VALIDATION: state.held.validation_file, OWNED: state.held.owned}.get(owner):
                theirs = iter([held.table])
            else:
                stored = Stored(state)
                theirs = (table for _, table in stored.by_origin(stored.usable & (stored.origin == owner)))
                names |= {other.number: f"[sources.{other.name}]" for other in state.origins.values()}
            others = numbering.rows_with(state.intake.rules.ids(rows), theirs, state.intake)
            numbering.refuse_own_numbering(rows, others, (f"[sources.{origin.name}]", names[owner]), state.intake)

    def _without_secrets(self, table: pa.Table) -> pa.Table:
        """A vendor may echo a key in a record. A short secret is left, since it may be the record's own text."""
        found = [secret for secret in self.state.loaded.secrets if len(secret) >= 16]
        for place, column in enumerate(table.columns if found else ()):
            if pa.types.is_string(column.type) or pa.types.is_nested(column.type):
                text = values.as_text(column)
                if any(pc.any(pc.match_substring(text, secret)).as_py() for secret in found):
                    clean = [cell and self.state.redact(cell) for cell in text.to_pylist()]
                    table = table.set_column(place, table.column_names[place], pa.array(clean, pa.string()))
        return table
