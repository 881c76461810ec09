"""Labels that are lists of tags. Each is kept as a sorted tuple, which can be hashed and compared as a class can."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acquire.core.errors import InputError

_LISTS = (list, tuple, set, frozenset, np.ndarray)
LOOKED_AT = 200  # labels


def are_tags(labels: Any) -> bool:
    """Whether each label is a list of words or of whole numbers.

    >>> are_tags([["a"], []]), are_tags([[0.5, 0.1]]), are_tags(["a"])
    (True, False, False)
    """
    some = pd.Series(list(labels[:LOOKED_AT]), dtype=object).dropna()
    return len(some) > 0 and all(
        isinstance(cell, _LISTS) and all(isinstance(tag, str | int | np.integer) for tag in cell) for cell in some
    )


def as_tuples(labels: Iterable[Any]) -> np.ndarray:
    return np.fromiter((tuple(sorted(set(map(str, cell)))) for cell in labels), object)


def names_in(labels: np.ndarray) -> np.ndarray:
    return np.array(sorted({tag for cell in labels for tag in cell}), object)


def indicators(labels: np.ndarray, names: Sequence[str] | np.ndarray) -> np.ndarray:
    """Rows x names: whether the row has that tag."""
    places = {name: place for place, name in enumerate(names)}
    has = np.zeros((len(labels), len(places)), bool)
    for row, cell in enumerate(labels):
        has[row, [places[tag] for tag in cell if tag in places]] = True
    return has


def likely(chances: np.ndarray, names: np.ndarray, at_least_one: bool = False) -> np.ndarray:
    """For each row, the tags that are likelier than not."""
    has = chances > 0.5
    if at_least_one and len(names):
        has[np.arange(len(has)), chances.argmax(axis=1)] = True
    return as_tuples(names[row] for row in has)


def read_predicted(result: Any, names: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The tags of each row, from a user's model; and if it gave a column for each tag, their names and numbers."""
    if isinstance(result, pd.DataFrame) and "prediction" not in result:
        names = result.columns.astype(str).to_numpy(object)
    elif isinstance(result, pd.DataFrame):
        result = result["prediction"]
    if hasattr(result, "toarray"):
        result = result.toarray()
    if getattr(result, "ndim", 1) == 2 and np.asarray(result).dtype.kind in "biuf":
        chances = np.asarray(result, float)
        if chances.shape[1] != len(names):
            raise InputError(f"it gave {chances.shape[1]} columns for {len(names)} tags. Name each for its tag.")
        return likely(chances, names), names, chances
    cells = [json.loads(cell) if isinstance(cell, str) and cell.startswith("[") else cell for cell in result]
    if not are_tags(cells):
        raise InputError("the labels are lists of tags, so give a list for each row, or a column for each tag.")
    return as_tuples(cells), None, None
