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

    def match(self, table: pa.Table) -> np.ndarray:
        """Each row's place in the list, or -1."""
        name = values.find_column(table.column_names, self.column)
        if name is None:
            return np.full(len(table), -1)
        texts, places = distinct(table[name])
        return np.array([self.numbers.get(self.key(text), -1) for text in texts.to_pylist()], int)[places]


class Block:
    """The groups of one `[[require]]` or `[[goal.group]]`. A record is in at most one of them."""

    def __init__(self, selection: Selection, place: str) -> None:
        self.place = place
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

    def match(self, table: pa.Table, strict: bool = False, dates: str | None = None) -> np.ndarray:
        """Each row's group, or -1."""
        group = np.zeros(len(table), int)
        fits = self.condition.fits(table, strict, dates) if self.condition else np.ones(len(table), bool)
        for choices in self.choices:
            pick = choices.match(table)
            group, fits = group * len(choices.listed) + pick, fits & (pick >= 0)
        return np.where(fits, group, -1)
