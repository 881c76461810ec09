"""Training that is done elsewhere: the subsets go out as files, and their scores come back."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from acquire.core import tables, values
from acquire.core.errors import InputError, suggest
from acquire.ledger.store import Ledger
from acquire.strategies import metrics

if TYPE_CHECKING:
    from acquire.engine.scoring.targets import Targets
    from acquire.engine.scoring.trainset import TrainingSet
    from acquire.engine.state import State

LIST = "scores.csv"
Z90 = 1.6449


def folder_of(ledger: Path) -> Path:
    return ledger.with_suffix(".training")


def write_subsets(state: "State", data: "TrainingSet", subsets: Mapping[str, np.ndarray], targets: "Targets") -> Path:
    folder, measure = folder_of(state.loaded.ledger), state.intake.measure
    folder.mkdir(exist_ok=True)
    if data.validation is not None:
        tables.write_table(values.to_table(data.validation), folder / "validation.csv")
    rows = []
    for name, sizes in subsets.items():
        job = data.job(name, sizes)
        tables.write_table(values.to_table(job.train), folder / f"{name}.csv")
        if job.unlabelled is not None:
            tables.write_table(values.to_table(job.unlabelled), folder / f"{name}.unlabelled.csv")
        row: dict[str, Any] = {"training": f"run-{name}", "file": f"{name}.csv"}
        row |= {f"{pool} records": int(size) for pool, size in zip(state.intake.pools, sizes, strict=True)}
        if measure.unit:
            row[measure.unit] = float(
                job.train[measure.column].sum() if measure.column else int(sizes.sum()) * (measure.fixed or 0)
            )
        groups = [{"group": each.group} for each in targets.tracked] if len(targets.tracked) > 1 else [{}]
        rows += [row | group | {"score": None, "error": None} for group in groups]
    if not _lists(folder / LIST, set(subsets)):  # it may be half filled in
        tables.write_table(values.to_table(rows), folder / LIST, spreadsheet=True)
    return folder


def _lists(path: Path, names: set[str]) -> bool:
    text = path.read_bytes() if path.exists() else b""
    return all(name.encode() in text for name in names)


def read_scores(table: pa.Table) -> list[tuple[str, str | None, float, float | None]]:
    """The training, group, score and standard error of each row that has a score."""
    names = {key: values.find_column(table.column_names, key) for key in ("training", "group", "score", "error")}
    for key in ("training", "score"):
        if not names[key]:
            raise InputError(f'The scores need a column "{key}", and have {", ".join(table.column_names)}.')
    nothing = [None] * len(table)
    texts = [
        values.as_text(table[name]).to_pylist() if (name := names[key]) else nothing for key in ("training", "group")
    ]
    numbers = [
        values.as_numbers(table[name], name).to_pylist() if (name := names[key]) else nothing
        for key in ("score", "error")
    ]
    return [row for row in zip(*texts, *numbers, strict=True) if row[2] is not None]


def save_scores(ledger: Ledger, rows: Iterable[tuple[str, str | None, float, float | None]]) -> dict[str, int]:
    """All of them or, if any is wrong, none. A score that was brought before is replaced."""
    detail = json.loads(ledger.value("SELECT detail FROM runs ORDER BY run DESC") or "{}")
    known = {
        f"run-{name}": name
        for (name,) in ledger.rows("SELECT training FROM trainings WHERE setting = ?", detail.get("setting"))
    }
    if not known or not detail["manual"]:
        raise InputError(
            'No training run has been asked for. They are listed by `acquire run`, with [model] type = "manual".'
        )
    groups = {values.fold(group or ""): group for group in detail["tracked"]}
    low, high = metrics.span(detail["scale"])
    found: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, group, score, error in rows:
        if (training := known.get(values.fold(name))) is None:
            raise InputError(f'There is no training run "{name}".{suggest(name, known)}')
        if (group_key := values.fold(group or "")) not in groups:
            raise InputError(f'{name}: the goal has no group "{group}".{suggest(group, filter(None, groups.values()))}')
        if not (low <= score <= high and np.isfinite(score)):
            raise InputError(f"{name}: {score:g} is not a possible {detail['metric']}. Give {low:g} to {high:g}.")
        if not 0 <= (error or 0) < np.inf:
            raise InputError(f"{name}: error is {error}. Give the score's standard error, or leave it empty.")
        band = {"low": score - Z90 * error, "high": score + Z90 * error} if error else {"low": None, "high": None}
        entry = {"group": groups[group_key], "value": score, **band, "error": error}
        if found[training].setdefault(group_key, entry) != entry:
            raise InputError(f"{name} has two different scores. Keep one.")
    with ledger.transaction():
        for training, scores in found.items():
            for group_key in groups.keys() - scores.keys():
                raise InputError(f"run-{training} has no score for {groups[group_key] or 'all records'}.")
            ledger.rows(
                "UPDATE trainings SET scores = ? WHERE training = ?",
                json.dumps([scores[key] for key in groups]),
                training,
            )
        if found:
            ledger.rows("UPDATE runs SET final_at = NULL")
    awaited = ledger.value("SELECT count(*) FROM trainings WHERE setting = ? AND scores IS NULL", detail["setting"])
    return {"recorded": len(found), "awaited": awaited}
