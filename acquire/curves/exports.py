"""Turns what experiment trackers export into one shape: a row for each measurement, and a column for each metric."""

import ast
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from acquire.core import values
from acquire.curves import headers


def as_runs(table: pa.Table) -> pd.DataFrame:
    """Every cell as text, "" where it is missing. The index is the row's number in the file."""
    columns = {name: values.as_text(table[name]) for name in table.column_names}
    cells = {name: np.where(values.is_missing(text), "", text.to_pylist()) for name, text in columns.items()}
    runs = pd.DataFrame(cells, index=range(1, len(table) + 1), dtype=str).apply(lambda column: column.str.strip())
    return _unstack_chart(_unpack_dictionaries(runs))


def numbers(cells: pd.Series, strict: bool = False) -> np.ndarray:
    """NaN where there is none. "91%" is 0.91."""
    text = pa.array(cells.str.rstrip("% ").tolist(), pa.string())
    found = values.as_numbers(text, str(cells.name), strict=strict).to_numpy(zero_copy_only=False)
    return np.where(cells.str.endswith("%"), found / 100, found)


def holds_numbers(cells: pd.Series) -> bool:
    return bool(np.isfinite(numbers(cells)).sum() > (cells != "").sum() / 2)


def spread_metrics(runs: pd.DataFrame) -> pd.DataFrame:
    """MLflow's metric history and TensorBoard's scalars name the metric in one column and give its value in another."""
    key = next((name for name in runs if values.fold(name) in ("metric", "key", "tag")), None)
    value = next((name for name in runs if values.fold(name) in ("value", "score")), None)
    if key is None or value is None:
        return runs
    others = runs.drop(columns=[key, value])
    metrics = [name for name in runs[key].unique() if name and name not in others]
    spread = pd.DataFrame({name: runs[value].where(runs[key] == name) for name in metrics}, index=runs.index)
    same = [others[name] for name in others if not headers.is_bookkeeping(name)]
    # A metric that is logged twice with nothing to tell the two apart is two measurements.
    together = spread.groupby([*same, runs.groupby([*same, runs[key]]).cumcount()])
    return others.join(together.transform("first").fillna(""))[together.cumcount() == 0]


def _unpack_dictionaries(runs: pd.DataFrame) -> pd.DataFrame:
    """The export in W&B's guide to its API has a run's whole summary in one cell, and its whole config in another."""
    for name in [name for name in runs if name in ("summary", "config") and runs[name].str.startswith("{").any()]:
        entries = pd.DataFrame(map(_entries, runs[name]), index=runs.index, dtype=str).fillna("")
        taken = {entry: f"{name}.{entry}" for entry in entries if entry in runs}
        runs = runs.drop(columns=name).join(entries.rename(columns=taken))
    return runs


def _entries(text: str) -> dict[str, str]:
    """The numbers and text in a dictionary, as Python or JSON writes it. It is parsed, and never run."""
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    return dict(_leaves(tree, ""))


def _leaves(tree: ast.expr, prefix: str) -> Iterator[tuple[str, str]]:
    """A nested entry is named by its path, as in "data.train_size"."""
    if not isinstance(tree, ast.Dict):
        return
    for key, value in zip(tree.keys, tree.values, strict=True):
        if not isinstance(key, ast.Constant):
            continue
        name = prefix + str(key.value)
        if isinstance(value, ast.Constant):
            yield name, str(value.value)
        elif isinstance(value, ast.UnaryOp):
            yield name, ast.unparse(value)
        else:
            yield from _leaves(value, f"{name}.")


def _unstack_chart(runs: pd.DataFrame) -> pd.DataFrame:
    """A W&B chart's export has a column "RUN - METRIC" for each line, beside its __MIN and __MAX."""
    lines = [name for name in runs if f"{name}__MIN" in runs]
    runs = runs.drop(columns=[name for name in runs if re.fullmatch("(.*)__M(IN|AX)", name)])
    metrics_of: dict[str, dict[str, str]] = {}
    for line in lines:
        run, _, metric = line.rpartition(" - ")
        metrics_of.setdefault(run, {})[metric] = line
    if not any(metrics_of):
        return runs
    shared = runs.drop(columns=lines)
    parts = [
        shared.assign(run=run, **{metric: runs[line] for metric, line in own.items() if metric not in shared})[
            (runs[list(own.values())] != "").any(axis=1)
        ]
        for run, own in metrics_of.items()
    ]
    return pd.concat(parts).fillna("")
