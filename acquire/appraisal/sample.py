"""Makes a user's table ready to learn from, leaving out whatever would let a model cheat."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from acquire.core import values
from acquire.core.errors import InputError, suggest
from acquire.core.tables import read_table
from acquire.training.features import kind_of
from acquire.training.task import choose_features

FEWEST_ROWS = 40
_ID_NAME = re.compile(r"(?i:^(unnamed: \d+|index|row ?(names?|number)?|uuid|guid)$|(^|[\W_])id$)|[a-z]I[Dd]$")


@dataclass(frozen=True)
class Sample:
    features: Any  # a DataFrame, or the user's sparse matrix
    labels: pd.Series
    units: np.ndarray  # rows with one number are never parted between training and validation
    times: np.ndarray | None  # each row's rank in time
    notes: list[str]  # each choice that was made for the user


def prepare(
    data: Any,
    label: Any,
    *,
    group: Any = None,
    time: Any = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    drop_ids: bool = True,
    reading: Mapping[str, Any],
) -> Sample:
    """`label`, `group` and `time` are each a column's name, or a value for each row."""
    notes: list[str] = []
    is_file = isinstance(data, str | os.PathLike)
    table = _read(data, reading) if is_file else _frame(data)
    labels, groups, times = (
        _column(table, given, role) for role, given in (("label", label), ("group", group), ("time", time))
    )
    if labels is None:
        raise InputError("Name the column to predict with `label`, or give its values.")
    special = {column.name for column in (labels, groups, times) if column is not None}
    named = [_find(table, name, "features") for name in features or ()]
    kept = choose_features(
        table.columns, special - set(named) | {labels.name}, named, [_find(table, name, "ignore") for name in ignore]
    )
    labels = _tidy_labels(labels, is_file)
    known = labels.notna().to_numpy()
    if not known.all():
        notes.append(f"{(~known).sum():,} rows with no label are left out.")
    if known.sum() < FEWEST_ROWS:
        raise InputError(f"{known.sum()} labelled rows are too few to show a curve. It takes at least {FEWEST_ROWS}.")
    table, labels = table.loc[known, kept].reset_index(drop=True), labels[known].reset_index(drop=True)
    groups, times = (None if column is None else column[known] for column in (groups, times))
    if labels.nunique() < 2:
        raise InputError(f'Every row has "{labels[0]}" in "{labels.name}", so there is nothing to predict.')
    if sparse.issparse(data):
        matrix, units = data.tocsr()[known], np.arange(len(labels))
    else:
        ids = [name for name in table if drop_ids and not named and _is_id(table, name)]
        if ids:
            notes.append(f"{_listed(ids)} looks like an id, so it is not a feature. To use it, name it in `features`.")
        if groups is None and times is None and (repeated := [name for name in ids if _names_groups(table[name])]):
            groups = table[repeated[0]]
            notes.append(f'Rows that share a "{groups.name}" stay together, so scores are for new ones.')
        matrix = table.drop(columns=ids)
        if matrix.columns.empty:
            raise InputError(f'No column is left to predict "{labels.name}" from. Name some in `features`.')
        units = _copies(matrix, labels, table[ids], notes)
        matrix = _mend(matrix, notes) if is_file else matrix
    if groups is not None:
        units = _joined(units, groups)
    return Sample(matrix, labels, units, None if times is None else _ranks(times, reading.get("dates")), notes)


def _read(path: Any, reading: Mapping[str, Any]) -> pd.DataFrame:
    return values.typed(read_table(path, **reading)).to_pandas(date_as_object=False)


def _frame(data: Any) -> pd.DataFrame:
    if sparse.issparse(data):
        return pd.DataFrame(index=range(data.shape[0]))
    try:
        table = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data).infer_objects()
    except (TypeError, ValueError) as error:
        raise InputError(f"The data is neither a path nor a table with a row for each record: {error}") from error
    if table.columns.has_duplicates:
        raise InputError(f'Two columns are called "{table.columns[table.columns.duplicated()][0]}". Rename one.')
    return table.reset_index(drop=True)


def _find(table: pd.DataFrame, name: Any, role: str) -> Any:
    names = [each for each in table if isinstance(each, str)]
    found = name if name in table else values.find_column(names, str(name))
    if found is None:
        known = f" The columns are {_listed(list(table)[:30])}."
        raise InputError(f'{role}: there is no column "{name}".{suggest(name, names) or known}')
    return found


def _column(table: pd.DataFrame, given: Any, role: str) -> pd.Series | None:
    if given is None:
        return None
    if isinstance(given, str | int):
        return table[_find(table, given, role)]
    if np.shape(given) not in ((len(table),), (len(table), 1)):
        raise InputError(f"{role} has shape {np.shape(given)}, and the data has {len(table):,} rows. Give one a row.")
    column = given if isinstance(given, pd.Series) else pd.Series(np.ravel(given)).infer_objects()
    column = column.reset_index(drop=True)
    # A Series taken from the table is that column, and must not stay among the features.
    is_own = column.name in table and table[column.name].equals(column)
    return column if is_own else column.rename(column.name if column.name not in (None, *table) else f"the {role}")


def _tidy_labels(labels: pd.Series, is_file: bool) -> pd.Series:
    if kind_of(labels) == "number" and not isinstance(labels.dtype, pd.CategoricalDtype):
        return labels.mask(np.isinf(labels.to_numpy(dtype=float, na_value=np.nan)))
    text = labels.astype("string").str.strip()
    if is_file and _is_mostly_numbers(text):
        return _numbers(text, strict=True)
    return text.mask(text.isin(["", "?", "N/A", "n/a", "#N/A", "NA", "NaN", "NULL", "null"] if is_file else [""]))


def _is_id(table: pd.DataFrame, name: Any) -> bool:
    column = table[name]
    if not isinstance(name, str) or (kind := kind_of(column)) in ("text", "date"):
        return False
    if kind == "number" and (column.dropna().astype(float) % 1 != 0).any():
        return False
    distinct = column.nunique()
    if _ID_NAME.search(name):
        return distinct > len(column) / 2 or _names_groups(column)
    if distinct < 0.9 * len(column) or table.shape[1] == 1:
        return False
    if kind == "category":
        return not _is_mostly_numbers(column.astype("string")) or column.astype("string").str.isdigit().all()
    is_counter = column.max() - column.min() < 1.1 * distinct
    return bool(is_counter or (column.is_monotonic_increasing and distinct == len(column)))


def _names_groups(column: pd.Series) -> bool:
    """Many values, each on a few rows, like patients or customers. A dozen shops are a feature."""
    return max(20, len(column) / 200) <= column.nunique() < 0.95 * column.count()


def _copies(features: pd.DataFrame, labels: pd.Series, ids: pd.DataFrame, notes: list[str]) -> np.ndarray:
    """A number for each row, shared by its copies. Rows equal by chance, as in a narrow table, are not copies."""
    codes = pd.DataFrame(np.column_stack([_codes(column) for column in (*(c for _, c in features.items()), labels)]))
    units = pd.factorize(pd.util.hash_pandas_object(codes, index=False))[0]
    if units.max() + 1 == len(units):
        return units
    log_chance = sum(np.log(np.bincount(column)[column] / len(codes)) for _, column in codes.items())
    by_chance = log_chance + np.log(units.max() + 1) > np.log(1e-4)
    own = _codes(ids.iloc[:, 0]) if ids.shape[1] else np.arange(len(units))
    units = pd.factorize(units * (len(units) + 1) + np.where(by_chance, own + 1, 0))[0]
    if (copies := len(units) - units.max() - 1) > len(units) / 200:
        notes.append(f"{copies:,} rows repeat another. Copies stay together, so none is scored after being trained on.")
    return units


def _codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column.astype(str) if column.dtype == object else column, use_na_sentinel=False)[0]


def _joined(units: np.ndarray, groups: pd.Series) -> np.ndarray:
    """Units in which each group is whole. Copies tie two groups together only while that leaves most groups apart."""
    codes = pd.factorize(groups)[0]
    codes = np.where(codes < 0, codes.max() + 1 + units, codes)  # a row with no group is its own
    size = units.max() + codes.max() + 2
    links = sparse.coo_array((np.ones(len(units)), (units, units.max() + 1 + codes)), shape=(size, size))
    joined = sparse.csgraph.connected_components(links, directed=False)[1][units]
    return pd.factorize(joined if np.bincount(joined).max() < len(units) / 10 else codes)[0]


def _ranks(times: pd.Series, spelling: str | None) -> np.ndarray:
    if kind_of(times) != "number":
        times = values.as_dates(values.to_table(times.to_frame()).column(0), str(times.name), spelling).to_pandas()
    if times.isna().any():
        raise InputError(f'time: {times.isna().sum():,} rows have no "{times.name or "time"}". Fill or remove them.')
    return pd.factorize(times, sort=True)[0]


def _mend(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """One stray word would turn a column of numbers into thousands of categories."""
    for name in table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        text = table[name].astype("string")
        if _is_mostly_numbers(text) and (numbers := _numbers(text, strict=False)).count() < text.count():
            example = text[numbers.isna() & text.notna()].iloc[0]
            notes.append(f'"{name}" is read as numbers, and cells such as "{example[:30]}" as missing.')
            table[name] = numbers
    return table


def _is_mostly_numbers(text: pd.Series) -> bool:
    head = text.dropna().head(2000)
    return head.nunique() > 20 and _numbers(head, strict=False).count() > 0.9 * len(head)


def _numbers(text: pd.Series, strict: bool) -> pd.Series:
    column = values.to_table(text.rename("text").to_frame()).column(0)
    numbers = values.as_numbers(column, str(text.name), strict=strict)
    return pd.Series(numbers.to_numpy(zero_copy_only=False), text.index, name=text.name)


def _listed(names: Sequence[Any]) -> str:
    return ", ".join(f'"{name}"' for name in names)
