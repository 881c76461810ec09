"""Each record's one label, out of all its answers."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.values.numbers import exact_numbers
from acquire.ledger.facts import Facts
from acquire.records.answers import Answers
from acquire.records.columns import WITHHELD, with_column

_SCHEMA = pa.schema(
    {
        "record": pa.int64(),
        "label": pa.string(),  # null where the consensus is that the record is best left out
        "confidence": pa.float64(),
        "made_by": pa.string(),
        "came_with_record": pa.bool_(),
        "order": pa.int32(),  # that brought the record's first vote; null if a model labelled it
        "next_record": pa.int64(),  # how many records had come by then
        "column": pa.string(),
    }
)


class Labels:
    """A trusted answer comes first, then the consensus where the goal keeps one, and then the latest answer."""

    def __init__(self, answers: Answers, facts: Facts) -> None:
        self.data, self.size = answers.rules.data, facts.next_record
        columns = answers.column.unique().to_pylist()
        parts = [_of_column(answers, facts, column) for column in dict.fromkeys([self.data.label, *columns]) if column]
        self.table = pa.concat_tables([_SCHEMA.empty_table(), *parts]).sort_by("next_record").combine_chunks()
        self._rows: dict[str, np.ndarray] = {}
        for column in self.table["column"].unique().to_pylist():
            rows = np.flatnonzero(pc.and_(self.table["label"].is_valid(), pc.equal(self.table["column"], column)))
            self._rows[column] = np.full(self.size, -1)
            self._rows[column][self.table["record"].to_numpy()[rows]] = rows

    def __len__(self) -> int:
        return len(self.table)

    def rows(self, records: np.ndarray, column: str | None = None) -> np.ndarray:
        """Each record's row in `table`, or -1 if it has no label. By default, for today's label column."""
        found = self._rows.get(column or self.data.label or "")
        return np.full(len(records), -1) if found is None else found[records]

    def of(self, records: np.ndarray, name: str, column: str | None = None) -> pa.ChunkedArray:
        """One of `table`'s columns, for these records."""
        rows = self.rows(records, column)
        return self.table[name].take(pa.array(rows, mask=rows < 0))

    def put_in(self, table: pa.Table, records: np.ndarray) -> pa.Table:
        """These records with their labels. One that has none here keeps any that it was delivered with."""
        for column in self._rows:
            texts = self.of(records, "label", column)
            if column in table.column_names:
                if texts.null_count == len(texts):
                    continue
                texts = pc.coalesce(texts, values.as_text(table[column]))
            if column == self.data.label and WITHHELD in table.column_names and not self.data.listed_classes:
                came_along = self.of(records, "came_with_record").fill_null(False)
                texts = pc.if_else(came_along, values.as_text(table[WITHHELD]), texts)  # so that `values` reach it
            table = with_column(table, column, self._typed(texts, column))
        return table

    def _typed(self, texts: pa.ChunkedArray, column: str) -> pa.Array | pa.ChunkedArray:
        classes = self.data.listed_classes if column == self.data.label else None
        if classes and classes.are_tags:
            labels = [text and classes.named_by(text) for text in texts.to_pylist()]
            return pa.array([label and json.loads(label) for label in labels], pa.list_(pa.string()))
        return exact_numbers(texts)


def _of_column(answers: Answers, facts: Facts, column: str) -> pa.Table:
    votes = np.flatnonzero(answers.is_vote & np.asarray(pc.equal(answers.column, column)))
    is_trusted = np.array([labeller.spec.trusted for labeller in answers.labellers], bool)[answers.labeller[votes]]
    given = answers.table.take(votes)
    given = with_column(given, "label", pa.array(answers.label[votes], pa.string()))
    given = with_column(given, "confidence", pc.if_else(is_trusted, 1.0, given["confidence"]))
    agreed = facts.consensus()
    if column != answers.rules.data.label or not answers.rules.campaign.spec.routes_labels:
        agreed = agreed[:0]
    by_rising_trust = [given.filter(~is_trusted), agreed, given.filter(is_trusted)]
    chosen = pa.concat_tables(by_rising_trust, promote_options="permissive")
    records, from_the_end = np.unique(chosen["record"].to_numpy()[::-1], return_index=True)
    chosen = chosen.take(len(chosen) - 1 - from_the_end)
    first_vote = pc.index_in(pa.array(records), given["record"].combine_chunks())
    columns = {name: chosen[name] for name in ("record", "label", "confidence", "made_by", "came_with_record")}
    columns["order"] = given["order"].take(first_vote)
    columns["next_record"] = given["next_record"].take(first_vote).fill_null(facts.next_record)
    return pa.table(columns | {"column": pa.repeat(column, len(chosen))}, _SCHEMA)
