"""The records that can be trained on, pool by pool and in the order bought, as DataFrames."""

import copy
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.dataset import hash_rows
from acquire.core.hashing import mix, stable_hash
from acquire.engine.scoring.pools import PoolLayout
from acquire.ledger.record_store import RECORD
from acquire.records.columns import CONTENT, visible, with_column
from acquire.records.counts import GroupCounts
from acquire.records.view import View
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

    def __init__(self, view: View) -> None:
        self.view, self.label, rules, stored, owned = view, view.spec.data.label, view.rules, view.stored, view.owned
        tables, groups, facts = [], [owned.groups[:0]], [np.zeros((4, 0), np.int64)]
        if owned.owned:
            rows = np.flatnonzero(owned.counted & ~owned.held_out)
            rows = rows[np.argsort(mix(rows, stable_hash(view.spec.seed, "owned")))]
            tables.append(_with_origin(owned.owned.table.take(rows), "labelled", "owned"))
            groups.append(owned.groups[rows])
            facts.append(
                np.array([np.full(len(rows), -1), np.arange(len(rows)), -owned.counted.cumsum()[rows], 0 * rows])
            )
        for source, table in stored.scan(stored.usable & ~stored.is_validation):
            records, found = table[RECORD].to_numpy(), rules.classify(table, source)
            orders, derived = stored.order[records], np.full(len(records), source.is_generated)
            if source.spec.labelled_later:
                derived = np.asarray(pc.starts_with(stored.labels.of(records, "made_by").fill_null(""), MODEL_NAME))
                orders = stored.labels.of(records, "order").fill_null(0).to_numpy()
                found[stored.labels.rows(records) < 0] = -1
            tables.append(_with_origin(table, source.spec.kind, source.name))
            groups.append(found)
            facts.append(np.array([orders, records, records, derived]))
        # An owned record's number is -1 for the first that counts, -2 for the second, and so on.
        self.orders, within, self.numbers, self.derived = np.concatenate(facts, axis=1)
        self.table, self.groups = values.concat(tables), np.concatenate(groups)
        self.sequence = np.lexsort((within, self.orders))
        self.labelled = rules.has_label(self.table) if self.label else np.ones(len(self.table), bool)
        self.by_source = self._by_source(stored.order)
        self._arrange(PoolLayout())

    def is_from(self, *sources: str) -> np.ndarray:
        found = np.zeros(len(self.table), bool)
        for source in sources:
            found[self.by_source.get(source, [])] = True
        return found

    def arranged(self, layout: PoolLayout) -> "TrainingSet":
        """The same records in other pools. What does not depend on the pools, and is worked out already, is shared."""
        if layout == self.layout:
            return self
        other = copy.copy(self)
        for name in ("required", "real_rows", "_running_hashes"):
            vars(other).pop(name, None)
        other._arrange(layout)
        return other

    def find(self, by_pool: Mapping[str, int], content: str) -> np.ndarray | None:
        """The subset that a run was trained on, if there still is one. It may have been before pools were split."""
        for layout in self.layout.earlier():
            if layout not in self._earlier:
                self._earlier[layout] = self.arranged(layout)
            earlier = self._earlier[layout]
            for sizes in earlier.readings(by_pool):
                if earlier is not self:
                    sizes = np.bincount(self.pools[earlier._rows(sizes)], minlength=len(self.sizes))
                if self.content(sizes) == content:
                    return sizes
        return None

    def readings(self, by_pool: Mapping[str, int]) -> Iterator[np.ndarray]:
        """What a run's sizes may be in these pools, the likeliest first. The owned records may have changed pool."""
        home = self.view.spec.home_pool
        given, ways = int(self.given[self.pool_names.index(home)]), []
        for pool in dict.fromkeys([*self.view.rules.pools, *by_pool]):
            if pool != home and (moved := min(by_pool.get(pool, 0), given)):
                ways.append({**by_pool, pool: by_pool[pool] - moved, home: by_pool.get(home, 0) + moved})
        for way in [by_pool, *ways] if home in by_pool else [*ways, by_pool]:
            sizes = np.array([way.get(pool, 0) for pool in self.pool_names])
            if (sizes <= self.sizes).all() and sizes.sum() == sum(way.values()):
                yield sizes

    @cached_property
    def required(self) -> np.ndarray:
        """The least of each pool to hand over, if the required counts are to stay filled."""
        needed = self._needed(self.sequence[self.pools[self.sequence] >= 0])
        return np.array([np.flatnonzero(needed[rows]).max(initial=-1) + 1 for rows in self.members])

    def left_out(self, sizes: np.ndarray) -> np.ndarray:
        beyond = [rows[size:] for rows, size in zip(self.members, sizes, strict=True)]
        return self.numbers[np.concatenate([*beyond, np.flatnonzero(self.is_junk)])]

    def _by_source(self, order_of: np.ndarray) -> dict[str, np.ndarray]:
        """The rows that each source has delivered."""
        bought = np.flatnonzero(self.numbers >= 0)
        names, of_order = np.unique([order.source for order in self.view.facts.orders], return_inverse=True)
        places = of_order[order_of[self.numbers[bought]]]
        return {str(names[place]): bought[places == place] for place in np.unique(places)}

    def _arrange(self, layout: PoolLayout) -> None:
        rules, counted = self.view.rules, self.groups[:, -1]
        self.layout, self._earlier, pools = layout, dict[PoolLayout, TrainingSet](), layout.pools(rules)
        self.pool_names = [pool.name for pool in pools]
        self.is_junk = self.is_from(*layout.junk)
        if self.is_junk.any():  # what a required count cannot do without stays, until other records fill it
            self.is_junk &= ~self._needed(self.sequence[np.argsort(self.is_junk[self.sequence], kind="stable")])
        self.pools = np.full(len(counted), -1)
        for at, pool in enumerate(pools[: len(rules.pools)]):
            self.pools[counted == pool.index] = at
        for at, name in enumerate(layout.noisy, len(rules.pools)):
            self.pools[self.is_from(name) & (counted == pools[at].index)] = at
        for at in reversed(range(len(pools) - len(layout.groups), len(pools))):
            self.pools[(self.groups == pools[at].index).any(axis=1)] = at
        self.pools[self.is_junk] = -1
        self.members = [self.sequence[self.pools[self.sequence] == pool] for pool in range(len(pools))]
        self.sizes = np.array([len(rows) for rows in self.members], np.int64)
        self.given = np.array([np.count_nonzero(self.numbers[rows] < 0) for rows in self.members], np.int64)

    def _needed(self, rows: np.ndarray) -> np.ndarray:
        """Which records fill the required counts, if they are taken in this order."""
        counts, owned, needed = GroupCounts(self.view.rules), self.view.owned, np.zeros(len(self.table), bool)
        if counts.named and len(rows):
            if owned.owned:
                held_out = owned.counted & owned.held_out
                counts.add(owned.groups[held_out], None if owned.owned.sizes is None else owned.owned.sizes[held_out])
            sizes = self.view.rules.sizes(self.table)
            needed[rows] = counts.add(self.groups[rows], None if sizes is None else sizes[rows])
        return needed

    def without_leaks(self, sizes: np.ndarray) -> np.ndarray:
        """The subset without what was generated or labelled from real records that it leaves out.

        Such records carry what those taught, so a curve through them would show real data as nearly worthless.
        """
        if not self.derived.any():
            return np.minimum(sizes, self.sizes)
        left_out = np.setdiff1d(self.real_rows, self._rows(sizes))
        leaks = (self.derived > 0) & (self.orders > self.orders[left_out].min(initial=np.iinfo(np.int64).max))
        return np.minimum(sizes, [np.append(leaks[rows], True).argmax() for rows in self.members])

    def content(self, sizes: np.ndarray) -> str:
        """A hash of what a model would see of this subset, so that its score counts for as long as that is the same."""
        return f"{sum(int(sums[size]) for sums, size in zip(self._running_hashes, sizes, strict=True)) % 2**64:016x}"

    @cached_property
    def row_hashes(self) -> np.ndarray:
        seen = {*self._model_table.column_names, "_kind"} - {self.view.spec.data.media} | {CONTENT}
        return mix(hash_rows(self.table, [name for name in self.table.column_names if name in seen]), 1)

    def job(self, name: str, sizes: np.ndarray) -> Job:
        rows = self._rows(sizes)
        # A candidate that has no label goes with the subsets that reach the time when it was bought.
        waiting = (self.pools < 0) & ~self.is_junk & (self.numbers <= self.numbers[rows].max(initial=-1))
        unlabelled = np.append(rows[~self.labelled[rows]], np.flatnonzero(waiting & ~self.labelled))
        without = self.take(unlabelled).drop(columns=[self.label]) if len(unlabelled) else None
        return Job(name, self.take(rows[self.labelled[rows]]), without)

    @cached_property
    def real_rows(self) -> np.ndarray:
        """All that a labeller or generator may learn from."""
        if not len(self.table):
            return np.zeros(0, int)
        return np.flatnonzero(self.labelled & ~self.is_junk & np.asarray(pc.is_in(self.table["_kind"], pa.array(REAL))))

    @cached_property
    def validation(self) -> "pd.DataFrame | None":
        table = self.view.validation
        return None if table is None else self.frame(table)

    def frame(self, table: pa.Table) -> "pd.DataFrame":
        """With the columns and types of the validation records, whatever a vendor sent."""
        model, columns = self._model_table, {}
        for name, kind in zip(model.column_names, model.schema.types, strict=True):
            column = table[name] if name in table.column_names else pa.chunked_array([pa.nulls(len(table))])
            if name == self.label and not pa.types.is_floating(kind):
                column = values.spell_like(column, model[name])
            elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
                column = values.typed(pa.table([column], [name]))[0]
                column = column if column.type == kind else values.as_numbers(column, name, strict=False)
            elif kind == pa.string():
                column = values.as_text(column)
            columns[name] = column
        columns |= {name: table[name] for name in ("_kind", "_source") if name in table.column_names}
        return pa.table(columns).to_pandas()

    def take(self, rows: np.ndarray) -> "pd.DataFrame":
        frame = self._frame.iloc[rows].reset_index(drop=True)
        if self.label in frame and frame[self.label].notna().all():  # a gap elsewhere had made whole labels floats
            kind, labels = self._model_table[self.label].type, frame[self.label]
            if pa.types.is_boolean(kind) or (
                pa.types.is_integer(kind) and labels.dtype.kind == "f" and (labels % 1 == 0).all()
            ):
                frame[self.label] = labels.astype(kind.to_pandas_dtype())
        return frame

    @cached_property
    def _running_hashes(self) -> list[np.ndarray]:
        return [np.append(np.uint64(0), self.row_hashes[rows].cumsum()) for rows in self.members]

    @cached_property
    def _model_table(self) -> pa.Table:
        table = self.view.validation
        table = visible(self.table if table is None else table)
        table = values.typed(table.drop_columns([name for name in ("_kind", "_source") if name in table.column_names]))
        if self.label and self.label in table.column_names and not pa.types.is_floating(table[self.label].type):
            table = with_column(table, self.label, values.spell_like(table[self.label], table[self.label]))
        return table

    @cached_property
    def _frame(self) -> "pd.DataFrame":
        frame = self.frame(self.table)
        rules = self.view.rules
        frame["_pool"] = np.array([*rules.pools, None], object)[np.maximum(self.groups[:, -1] - len(rules.groups), -1)]
        return frame

    def _rows(self, sizes: np.ndarray) -> np.ndarray:
        return np.concatenate([rows[:size] for rows, size in zip(self.members, sizes, strict=True)])


def _with_origin(table: pa.Table, kind: str, source: str) -> pa.Table:
    table = with_column(visible(table, also=(CONTENT,)), "_kind", pa.repeat(kind, len(table)))
    return with_column(table, "_source", pa.repeat(source, len(table)))
