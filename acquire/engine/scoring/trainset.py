"""The records that can be trained on, pool by pool and in the order bought, as DataFrames."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.hashing import distinct, mix, salt
from acquire.engine.state import State
from acquire.engine.stored import Stored
from acquire.records.columns import RECORD, RESERVED
from acquire.records.intake import has_value
from acquire.training.task import Job

if TYPE_CHECKING:
    import pandas as pd

REAL = ("labelled", "unlabelled")  # the kinds whose labels people made
MODEL_NAME = "model "  # how the name of each of the campaign's own models begins


class TrainingSet:
    """A subset is the first so many records of each pool, so subsets are nested and stay the same as more is bought.

    Owned records come first, shuffled. Bought ones are not shuffled: data that was chosen, by a quota or by a model,
    shows what the next purchase will do only in the order in which it came.
    """

    def __init__(self, state: State) -> None:
        self.state, self.label, self.groups = state, state.spec.data.label, state.tally.groups
        tables, facts = [], [np.zeros((5, 0), np.int64)]
        if owned := state.held.owned:
            rows = np.flatnonzero(state.held.counted & ~state.held.held_out)
            rows = rows[np.argsort(mix(rows, salt(state.spec.seed, "owned")))]
            tables.append(_with_origin(owned.table.take(rows), "labelled", "owned"))
            facts.append(
                np.array([state.held.pools[rows], np.full(len(rows), -1), np.arange(len(rows)), -1 - rows, 0 * rows])
            )
        stored = Stored(state)
        for origin, table in stored.by_origin(stored.usable):
            records, pools = table[RECORD].to_numpy(), state.intake.place(table, origin)[:, -1]
            orders = stored.order[records]
            derived = np.full(len(records), any(vendor.learns for vendor in state.vendors if vendor.origin is origin))
            if origin.labelled_later:
                makers = stored.label_column("made_by", records).fill_null("")
                derived = np.asarray(pc.starts_with(makers, MODEL_NAME))
                places = stored.label_places(records)
                pools, orders = np.where(places < 0, -1, pools), np.append(stored.labels["order"].to_numpy(), 0)[places]
            tables.append(_with_origin(table, origin.kind, origin.name))
            facts.append(np.array([pools, orders, records, records, derived]))
        pools, self.orders, within, self.numbers, self.derived = np.concatenate(facts, axis=1)
        self.table, self.pools = values.concat(tables), pools - self.groups
        order = np.lexsort((within, self.orders))
        self.members = [order[self.pools[order] == pool] for pool in range(len(state.intake.pools))]
        self.sizes = np.array([len(rows) for rows in self.members], np.int64)
        self.labelled = has_value(self.table, self.label) if self.label else np.ones(len(self.table), bool)

    def without_leaks(self, sizes: np.ndarray) -> np.ndarray:
        """The subset without what was generated or labelled from real records that it leaves out.

        Such records carry what those taught, so a curve through them would show real data as nearly worthless.
        """
        left_out = np.setdiff1d(self.real_rows, self._rows(sizes))
        since = self.orders[left_out].min(initial=np.iinfo(np.int64).max)
        leaks = (self.derived > 0) & (self.orders > since)
        return np.minimum(sizes, [np.append(leaks[rows], True).argmax() for rows in self.members])

    def digest(self, sizes: np.ndarray) -> int:
        """Tells one subset from any other."""
        return int(mix(self.numbers[self._rows(sizes)], 1).sum())

    def job(self, name: str, sizes: np.ndarray) -> Job:
        rows = self._rows(sizes)
        # A candidate that has no label goes with the subsets that reach the time when it was bought.
        waiting = (self.pools < 0) & (self.numbers <= self.numbers[rows].max(initial=-1))
        unlabelled = np.append(rows[~self.labelled[rows]], np.flatnonzero(waiting & ~self.labelled))
        without = self._take(unlabelled).drop(columns=[self.label]) if len(unlabelled) else None
        return Job(name, self._take(rows[self.labelled[rows]]), without)

    @cached_property
    def real_rows(self) -> np.ndarray:
        if not len(self.table):
            return np.zeros(0, int)
        return np.flatnonzero(self.labelled & np.isin(self.table["_kind"].to_numpy(), REAL))

    def real(self) -> "pd.DataFrame":
        """All that a labeller or generator may learn from."""
        return self._take(self.real_rows)

    @cached_property
    def validation(self) -> "pd.DataFrame | None":
        table = self.state.held.validation
        return None if table is None else self.frame(table)

    def frame(self, table: pa.Table) -> "pd.DataFrame":
        """With the columns and types of the validation records, whatever a vendor sent."""
        model, columns = self._model_table, {}
        for name in model.column_names:
            column = table[name] if name in table.column_names else pa.chunked_array([pa.nulls(len(table))])
            kind = model[name].type
            if pa.types.is_integer(kind) or pa.types.is_floating(kind):
                column = values.typed(pa.table([column], [name]))[0]
                column = column if column.type == kind else values.as_numbers(column, name, strict=False)
            elif kind == pa.string():
                column = values.as_text(column)
            if name == self.label and not pa.types.is_floating(kind):
                column = _spelt_like(column, model[name])
            columns[name] = column
        columns |= {name: table[name] for name in ("_kind", "_source") if name in table.column_names}
        return pa.table(columns).to_pandas()

    @cached_property
    def _model_table(self) -> pa.Table:
        table = self.state.held.validation
        table = self.table if table is None else table
        return values.typed(table.drop_columns([n for n in table.column_names if n in (*RESERVED, "_kind", "_source")]))

    @cached_property
    def _frame(self) -> "pd.DataFrame":
        frame = self.frame(self.table)
        frame["_pool"] = np.array([*self.state.intake.pools, None], object)[np.maximum(self.pools, -1)]
        return frame

    def _take(self, rows: np.ndarray) -> "pd.DataFrame":
        frame = self._frame.iloc[rows].reset_index(drop=True)
        if self.label in frame and frame[self.label].notna().all():  # a gap elsewhere had made whole labels floats
            kind = self._model_table[self.label].type
            if pa.types.is_boolean(kind) or (pa.types.is_integer(kind) and (frame[self.label] % 1 == 0).all()):
                frame[self.label] = frame[self.label].astype(kind.to_pandas_dtype())
        return frame

    def _rows(self, sizes: np.ndarray) -> np.ndarray:
        return np.concatenate([rows[:size] for rows, size in zip(self.members, sizes, strict=True)])


def _with_origin(table: pa.Table, kind: str, source: str) -> pa.Table:
    table = table.drop_columns([name for name in table.column_names if name in (*RESERVED, "_kind", "_source")])
    return table.append_column("_kind", pa.repeat(kind, len(table))).append_column(
        "_source", pa.repeat(source, len(table))
    )


def _spelt_like(labels: pa.ChunkedArray, known: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """One vendor's "YES" is the validation data's "yes", not a class of its own."""
    if known.type != pa.string() and not pa.types.is_boolean(known.type):
        return labels
    classes = known.unique().drop_null().to_pylist()
    spelt = {values.fold(label): label for label in classes} | {label: label for label in classes}
    texts, places = distinct(labels)
    other = str if known.type == pa.string() else lambda _: None
    found = [spelt.get(text, spelt.get(values.fold(text), other(text))) if text else None for text in texts.to_pylist()]
    return pa.array(found, known.type).take(places)
