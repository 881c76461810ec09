"""Labels from different hands, as one set of classes."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from acquire.core.grammar import is_number
from acquire.core.values.arrays import Column, null_where, plain_type, strings, try_cast
from acquire.core.values.missing import is_missing
from acquire.core.values.nested import is_list
from acquire.core.values.numbers import as_numbers
from acquire.core.values.text import as_key, as_text, fold, spell

_TRUTH = {"true": "true", "yes": "true", "1": "true", "false": "false", "no": "false", "0": "false"}


def spell_like(labels: Column, known: Column) -> Column:
    """`labels` in the type and the spellings of `known`, whatever their case and spacing, and with 1 for 1.0 or True.

    A mark for "no label" becomes null. A class that `known` lacks stays as it is, or becomes null if it is a word
    among numbers. `spell_like(labels, labels)` gives each class its commonest spelling.

    >>> spell_like(strings(["YES ", "True", "0", "maybe", "N/A"]), strings(["yes", "no"])).to_pylist()
    ['yes', 'yes', 'no', 'maybe', None]
    """
    if _holds_tags(known):
        return _tags_like(labels, known)
    if pa.types.is_nested(labels.type) or pa.types.is_nested(known.type):
        return labels
    kind = plain_type(known.type)
    text = as_text(labels)
    distinct = pc.unique(text).drop_null()
    spellings = [
        spelling for spelling, gap in zip(distinct.to_pylist(), is_missing(distinct, known), strict=True) if not gap
    ]
    classes = ["true", "false"] if pa.types.is_boolean(kind) else _commonest_first(known)
    respelt = strings(_respell(spellings, classes))
    return _as_type(respelt, kind).take(pc.index_in(text, strings(spellings)))


def _holds_tags(column: Column) -> bool:
    return is_list(column.type) and plain_type(column.type.value_type) == pa.string()


def _tags_like(labels: Column, known: Column) -> Column:
    """Lists in CSV, and those that were joined with them, are JSON text. Any other text is a single tag."""
    lists = labels.to_pylist()
    if not is_list(labels.type):
        lists = [None if text is None else _as_list(text) for text in as_text(labels).to_pylist()]
    written = list({spell(tag) or "" for tags in filter(None, lists) for tag in tags})
    ours = dict(zip(written, spell_like(strings(written), pc.list_flatten(known)).to_pylist(), strict=True))
    respelt = [tags and [tag for tag in (ours[spell(tag) or ""] for tag in tags) if tag] for tags in lists]
    return pa.array(respelt, pa.list_(pa.string()))


def _as_list(text: str) -> list[Any]:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(text), list):
            return parsed
    return [text]


def _commonest_first(known: Column) -> list[str]:
    counts = pc.value_counts(as_text(known).drop_null())
    spellings = counts.field("values")
    ranked = zip(counts.field("counts").to_pylist(), spellings.to_pylist(), is_missing(spellings), strict=True)
    return [spelling for _, spelling, gap in sorted(ranked, key=lambda each: -each[0]) if not gap]


def _respell(spellings: list[str], classes: list[str]) -> list[str]:
    keys, class_keys = _keys(spellings), _keys(classes)
    # A number other than 0 and 1 shows that the numbers are codes, and so that 1 need not mean "yes".
    if set(class_keys) <= _TRUTH.keys() and all(key in _TRUTH for key in keys if is_number(key)):
        keys, class_keys = [_TRUTH.get(key, key) for key in keys], [_TRUTH[key] for key in class_keys]
    chosen: dict[str, str] = {}
    for key, spelling in zip(class_keys + keys, classes + spellings, strict=True):
        chosen.setdefault(key, spelling)
    letters = {spelling for spelling in classes if len(spelling) == 1 and spelling.isalpha()}  # "A" is not always "a"
    return [spelling if spelling in letters else chosen[key] for key, spelling in zip(keys, spellings, strict=True)]


def _keys(spellings: Iterable[str]) -> list[str]:
    return as_key(strings([fold(spelling) for spelling in spellings])).to_pylist()


def _as_type(text: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_boolean(kind):
        return null_where(pc.invert(pc.is_in(text, strings(["true", "false"]))), text).cast(kind)
    if (exact := try_cast(text, kind)) is not None:
        return exact
    if not pa.types.is_integer(kind) and not pa.types.is_floating(kind):
        return text
    numbers = as_numbers(text, "", strict=False)
    return numbers if (exact := try_cast(numbers, kind)) is None else exact
