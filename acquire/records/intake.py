"""Turns a table from any origin into a batch that is ready to be counted."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.campaign.amounts import Measure
from acquire.campaign.spec import SourceSpec, Spec
from acquire.core import values
from acquire.records.columns import CONTENT, RESERVED, ROW, WITHHELD, Columns, map_values, renamed, storable, with_media
from acquire.records.conditions import Condition
from acquire.records.groups import Block, Layer
from acquire.records.identity import Marks, Rules

MOST_LAYERS_TRIED = 16


@dataclass(frozen=True, eq=False)
class Origin:
    """Where records come from: an entry under `[sources]`, the owned data or the validation data."""

    number: int
    name: str
    kind: str
    pool: str
    folder: Path = Path()
    spec: SourceSpec | None = None
    labelled_later: bool = False
    on_hand: bool = False  # a file of the user's, so a fault in it is theirs to fix
    dates: str | None = None


@dataclass(frozen=True)
class Batch:
    """Rows `start` onward of `table`, with all that counting needs to know of each."""

    table: pa.Table = field(repr=False)
    marks: Marks
    groups: np.ndarray  # records x (layers + 1): the place in the tally that each layer gives, or -1; last, the pool's
    sound: np.ndarray  # not to be rejected
    sizes: np.ndarray | None  # in the campaign's unit, where they vary
    start: int = 0

    def __len__(self) -> int:
        return len(self.sound)

    def slice(self, start: int, stop: int) -> "Batch":
        rows = slice(start, stop)
        sizes = None if self.sizes is None else self.sizes[rows]
        return Batch(self.table, self.marks[rows], self.groups[rows], self.sound[rows], sizes, self.start + start)

    @property
    def rows(self) -> pa.Table:
        return self.table.slice(self.start, len(self))


class Intake:
    def __init__(self, spec: Spec, measure: Measure, pools: list[str]) -> None:
        data = self.data = spec.data
        self.spec, self.measure, self.pools, self.rules = spec, measure, pools, Rules(spec)
        self.blocks = [Block(require, f"[[require]] {n}") for n, require in enumerate(spec.require, 1)]
        self.groups = [group for block in self.blocks for group in block.groups]
        self.starts = np.cumsum([0, *(len(block.groups) for block in self.blocks)])
        self.layers: list[Layer] = []
        for block, start in zip(self.blocks, self.starts.tolist(), strict=False):
            if not any(layer.add(block, start) for layer in self.layers[-MOST_LAYERS_TRIED:]):
                self.layers.append(Layer(block, start))
        self.accept = Condition(data.accept, "[data] accept") if data.accept else None
        self.pool_rules = {
            name: Condition(pool.where, f"[pools.{name}]") for name, pool in spec.pools.items() if pool.where and pools
        }
        self.columns = Columns(filter(None, [*data.id, data.label, data.media, measure.column]))

    @cached_property
    def named_columns(self) -> dict[str, str]:
        """Each column that judging a record looks at, with the place that names it."""
        conditions = filter(None, [self.accept, *self.pool_rules.values()])
        named = {name: condition.place for condition in conditions for name in condition.columns}
        named |= {name: block.place for block in self.blocks for name in block.columns}
        keys = {"label": self.data.label, "media": self.data.media, "size": self.measure.column}
        return (
            named
            | {name: f"[data] {key}" for key, name in keys.items() if name}
            | dict.fromkeys(self.data.id, "[data] id")
        )

    def absent_columns(self, columns: Collection[str]) -> list[str | None]:
        """For each `[[require]]`, the first column that it names and these lack, or None."""
        return [next((c for c in block.columns if not values.find_column(columns, c)), None) for block in self.blocks]

    def is_named(self, column: str) -> bool:
        return values.find_column(self.named_columns, column) is not None

    def columns_of(self, theirs: list[str], origin: Origin) -> list[str]:
        """The campaign's names for an origin's columns."""
        names = renamed(theirs, origin.spec.rename if origin.spec else {})
        ours = ROW if origin.on_hand else None
        return self.columns.unify(
            [f"{name}_2" if name.lower() in RESERVED and name != ours else name for name in names]
        )

    def shape(self, table: pa.Table, origin: Origin) -> pa.Table:
        """The table as the ledger will keep it."""
        table = storable(table.rename_columns(self.columns_of(table.column_names, origin)))
        if origin.spec:
            table = map_values(table, origin.spec.values)
        if self.data.media:
            table = with_media(table, self.data.media, origin.folder)
        if origin.kind in ("unlabelled", "autolabelled"):  # a label that came along is kept aside until it is ordered
            table = table.rename_columns([WITHHELD if name == self.data.label else name for name in table.column_names])
        return table.drop_columns(ROW) if self.data.id and ROW in table.column_names else table

    def judge(self, table: pa.Table, origin: Origin) -> Batch:
        marks = self.rules.mark(table, origin.number, generated=origin.kind == "synthetic" and not origin.on_hand)
        sound, sizes = marks.key != 0, self.sizes(table, origin)
        if self.data.label and origin.kind in ("labelled", "synthetic") and origin.spec:
            sound &= has_value(table, self.data.label)
        if self.data.media:
            sound &= has_value(table, CONTENT)
        if self.accept and origin.spec:
            sound &= self.accept.fits(table, origin.on_hand, origin.dates)
        if sizes is not None:
            sound &= sizes > 0
        return Batch(table, marks, self.place(table, origin), sound, sizes)

    def place(self, table: pa.Table, origin: Origin) -> np.ndarray:
        """Each record's groups and pool."""
        groups = np.full((len(table), len(self.layers) + 1), -1, np.int16)
        for number, layer in enumerate(self.layers):
            groups[:, number] = layer.match(table, origin.on_hand, origin.dates, origin.kind)
        if self.pools:
            groups[:, -1] = self.pool_place(origin.pool)
            for name, condition in reversed(self.pool_rules.items()):  # the first that fits takes the record
                groups[condition.fits(table, origin.on_hand, origin.dates), -1] = self.pool_place(name)
        return groups

    def may_overlap(self, needed: np.ndarray) -> bool:
        """Whether a record could count toward two of the places marked."""
        spans = [
            [needed[start : start + len(block.groups)].any() for block, start in layer.blocks] for layer in self.layers
        ]
        return sum(map(any, spans)) + bool(needed[len(self.groups) :].any()) > 1

    def pool_place(self, name: str) -> int:
        return len(self.groups) + self.pools.index(name)

    def sizes(self, table: pa.Table, origin: Origin) -> np.ndarray | None:
        if not (name := self.measure.column):
            return None
        if name not in table.column_names:
            return np.zeros(len(table))
        sizes = values.as_numbers(table[name], name, strict=origin.on_hand).fill_null(0)
        return np.nan_to_num(np.asarray(sizes), posinf=0).clip(0)


def has_value(table: pa.Table, name: str) -> np.ndarray:
    if name not in table.column_names:
        return np.zeros(len(table), bool)
    column = table[name]
    if pa.types.is_string(column.type):
        return np.asarray(pc.invert(pc.is_in(pc.utf8_trim_whitespace(column.fill_null("")), pa.array(["", "?"]))))
    return ~np.asarray(column.is_null(nan_is_null=True))
