"""The groups that requirements name, and which of them each record is in."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.campaign.spec import Selection
from acquire.core import values
from acquire.core.errors import InputError
from acquire.core.hashing import distinct
from acquire.core.values.text import spell
from acquire.records.conditions import Condition
from acquire.sources.base import Group


class Choices:
    """The values that `each` lists for one column. Case and spacing are ignored, unless they tell two apart."""

    def __init__(self, column: str, listed: Sequence[Any], place: str) -> None:
        self.column, self.listed = column, listed
        self.texts = [spell(value) or "" for value in listed]
        if repeated := [text for text, times in Counter(self.texts).items() if times > 1]:
            raise InputError(f'{place}: {column} lists "{repeated[0]}" twice.')
        self.key = values.fold if len(set(map(values.fold, self.texts))) == len(listed) else str.strip
        self.numbers = {self.key(text): number for number, text in enumerate(self.texts)}

    def match(self, texts: list[str]) -> np.ndarray:
        """Each text's place in the list, or -1."""
        return np.array([self.numbers.get(self.key(text), -1) for text in texts], int)


class Combinations:
    """The distinct combinations of values that a table has in some columns. Matching each once is enough."""

    def __init__(self, table: pa.Table, columns: Sequence[str]) -> None:
        self.rows = np.zeros(len(table), np.int64)  # each row's combination
        self.columns: dict[str, tuple[list[str], np.ndarray]] = {}  # the texts, and each combination's place in them
        self.count = 1
        for column in columns:
            name = values.find_column(table.column_names, column)
            texts, places = distinct(table[name] if name else pa.nulls(len(table)))
            if self.columns:
                encoded = pa.array(self.rows * len(texts) + places).dictionary_encode()
                before, mine = np.divmod(encoded.dictionary.to_numpy(), max(len(texts), 1))
                self.columns = {other: (known, at[before]) for other, (known, at) in self.columns.items()}
                self.rows = encoded.indices.to_numpy().astype(np.int64)
            else:
                self.rows, mine = places.astype(np.int64), np.arange(len(texts))
            self.columns[column], self.count = (texts.to_pylist(), mine), len(mine)


class Block:
    """The groups of one `[[require]]` or `[[goal.group]]`. A record is in at most one of them."""

    def __init__(self, selection: Selection, place: str) -> None:
        self.place, self.kinds = place, getattr(selection, "kinds", None)
        self.choices = [Choices(column, listed, place) for column, listed in selection.each.items()]
        self.condition = Condition(selection.where, place) if selection.where else None
        self.groups = []
        for picks in itertools.product(*(range(len(choices.listed)) for choices in self.choices)):
            chosen = list(zip(self.choices, picks, strict=True))
            parts = [f"{choices.column}={choices.texts[pick]}" for choices, pick in chosen]
            name = ", ".join([*parts, *filter(None, [selection.name or selection.where])]) or "all records"
            self.groups.append(
                Group(name, {choices.column: choices.listed[pick] for choices, pick in chosen}, selection.where)
            )

    @property
    def columns(self) -> list[str]:
        return [*(choices.column for choices in self.choices), *(self.condition.columns if self.condition else ())]

    def number(self, combinations: Combinations) -> np.ndarray:
        """Each combination's group by `each` alone, or -1."""
        group, fits = np.zeros(combinations.count, int), np.ones(combinations.count, bool)
        for choices in self.choices:
            texts, places = combinations.columns[choices.column]
            pick = choices.match(texts)[places]
            group, fits = group * len(choices.listed) + pick, fits & (pick >= 0)
        return np.where(fits, group, -1)


class Layer:
    """Blocks that no record can be in two of, since they list different values of one column."""

    def __init__(self, block: Block, start: int = 0) -> None:
        self.blocks = [(block, start)]
        self.taken = {choices.column: set(map(values.fold, choices.texts)) for choices in block.choices}

    def add(self, block: Block, start: int) -> bool:
        """Take in the block, whose groups are numbered from `start`, if it is sure not to overlap."""
        theirs = Layer(block).taken
        apart = {
            name: taken | theirs[name]
            for name, taken in self.taken.items()
            if taken.isdisjoint(theirs.get(name, taken))
        }
        if apart:
            self.blocks.append((block, start))
            self.taken = apart
        return bool(apart)

    def match(
        self, table: pa.Table, strict: bool = False, dates: str | None = None, kind: str | None = None
    ) -> np.ndarray:
        """Each row's group, or -1."""
        blocks = [(block, start) for block, start in self.blocks if block.kinds is None or kind in block.kinds]
        combinations = Combinations(table, list(dict.fromkeys(c.column for block, _ in blocks for c in block.choices)))
        groups = np.full(combinations.count, -1, np.int16)
        for block, start in blocks:
            found = block.number(combinations)
            groups[found >= 0] = found[found >= 0] + start
        groups = groups[combinations.rows]
        for block, start in blocks:
            if block.condition:
                mine = (groups >= start) & (groups < start + len(block.groups))
                groups[mine & ~block.condition.fits(table, strict, dates)] = -1
        return groups
