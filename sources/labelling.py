"""What the labellers share: the part of a record that is shown, and the class that an answer names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from acquire.core.values import find_column
from acquire.core.values.text import spell
from acquire.sources import web
from acquire.sources.base import Context
from acquire.sources.spelling import folded

RECORD, SUGGESTED = "_record", "_suggested"
NO_TAGS = "none"  # as a person writes an empty list


def to_show(record: Mapping[str, Any], context: Context, columns: Sequence[str] | None = None) -> dict[str, Any]:
    """All of a record or its `columns`, but never a label that it has, so that an answer is the labeller's own."""
    return {name: record[name] for name in _shown(tuple(record), context.label, tuple(columns or ()))}


@lru_cache(maxsize=256)  # records share their columns
def _shown(names: tuple[str, ...], label: str | None, columns: tuple[str, ...]) -> list[str]:
    hidden = SUGGESTED, label and find_column(names, label)
    shown = [name for name in names if name not in hidden]
    if not columns:
        return shown
    return [name for column in (RECORD, *columns) if (name := find_column(shown, column))]


def once_each(records: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({record[RECORD]: record for record in records}.values())


class Classes:
    """Case and spacing are ignored, unless they tell two classes apart.

    >>> tags = Classes(["Refund", "lost card"], takes_tags=True)
    >>> tags.read("LOST CARD; refund"), tags.read("None"), tags.read("refund, dunno")
    (['lost card', 'Refund'], [], ['Refund', 'dunno'])
    """

    def __init__(self, names: Iterable[Any], takes_tags: bool = False) -> None:
        self.names, self.takes_tags = list(names), takes_tags
        self.exactly = {spell(name): name for name in self.names}
        self.loosely = {folded(name): name for name in self.names}

    def find(self, said: Any) -> Any:
        """The class that is meant, or None."""
        return self.exactly.get(spell(said), self.loosely.get(folded(said)))

    def read(self, said: Any) -> Any:
        """An answer in the classes' own spelling. Whatever names no class stays as it came."""
        if self.takes_tags:
            return list(dict.fromkeys(self._spelt(spell(tag)) for tag in self._tags(said) if tag is not None))
        return self._spelt(said)

    def is_known(self, label: Any) -> bool:
        """Whether a label, as `read` gives it, names classes and nothing else."""
        return all(self.find(each) is not None for each in (label if self.takes_tags else [label]))

    def _spelt(self, said: Any) -> Any:
        found = self.find(said)
        return said if found is None else found

    def _tags(self, said: Any) -> list[Any]:
        if isinstance(said, list):
            return said
        text = (spell(said) or "").strip()
        if self.find(text) is not None:
            return [text]
        if isinstance(written := web.try_parse(text.encode()), list):
            return written
        if folded(text) == NO_TAGS:
            return []
        between = "[;|\n]" if re.search("[;|\n]", text) else ","  # a tag may have a comma in it
        return [tag.strip() for tag in re.split(between, text) if tag.strip()]
