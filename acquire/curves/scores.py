"""Reads sizes and scores that were measured elsewhere. Where a table leaves a choice, it asks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acquire.core.errors import InputError, suggest
from acquire.core.tables import read_table
from acquire.core.terminal import counted, in_quotes
from acquire.core.values import find_column, to_table
from acquire.curves import headers
from acquire.curves import runs as rows
from acquire.curves.exports import as_runs, holds_numbers, numbers, spread_metrics
from acquire.strategies.forecasters.points import LEAST_POINTS, as_scores, count_distinct
from acquire.strategies.metrics import higher_is_better, span

LEAST_NOISE_IN_POINTS = 0.1  # as a fraction, so large a standard error would take under 25 validation records


@dataclass(frozen=True)
class ModelScores:
    name: str  # such as "model = forest"; empty if the table has one model
    sizes: np.ndarray  # runs x pools
    scores: np.ndarray


@dataclass(frozen=True)
class ScoreTable:
    pools: list[str]  # the size columns
    column: str  # the score column
    metric: str
    models: list[ModelScores]
    notes: list[str]  # each row that was left out, and each choice that was made
    factor: float  # by which the file's scores were multiplied: -1 for a negated loss, 0.01 for percentages

    def rescale(self, target: float) -> float:
        """A target that may be written as the file writes its scores."""
        return target * self.factor if (target < 0 if self.factor < 0 else target > 1) else target

    def rescale_noise(self, noise: float) -> float:
        """A standard error that may be in points, where the file's scores are out of 100."""
        if 0 < self.factor < 1 and noise >= LEAST_NOISE_IN_POINTS:
            self.notes.append(f"--noise {noise:g} is taken to be out of 100 too, which is {noise * self.factor:.4g}.")
            return noise * self.factor
        if span(self.metric) == (0, 1) and noise > 0.5:
            raise InputError(
                f"--noise {noise:g} is not a possible standard error of a score from 0 to 1. "
                f"Did you mean {noise / 100:g}?"
            )
        return noise


def read_scores(
    path: str | Path,
    *,
    sizes: Sequence[str] = (),
    score: str | None = None,
    metric: str | None = None,
    where: str | None = None,
    by: Sequence[str] | None = None,
    prefix: str = "--",
    **reading: Any,
) -> ScoreTable:
    """A curve for each model in a table of training runs, such as an export of MLflow, W&B or TensorBoard.

    `sizes` and `score` name columns, `where` is a SQL condition on the rows, and `by` names the columns that tell
    models apart. Each is found from the table if it is certain. A message calls a setting `prefix` and its name.
    """
    table = read_table(path, **reading)
    notes: list[str] = []
    metric = metric and (headers.metric_named(metric) or metric)  # so that "cer" and "bleu" will do
    try:
        runs = _filtered(as_runs(table), where, prefix, notes)
        runs = spread_metrics(rows.held_out(rows.finished(runs, notes), notes))
        if runs.empty:
            raise InputError(" ".join(["There is no finished run to read.", *notes]))
        pools, columns, named = _choose_columns(runs, sizes, score, metric, prefix)
        column = columns[0]
        if len(columns) > 1:
            notes.append(f"Took {in_quotes(columns)} as repeats of one score.")
        runs = _complete(pd.concat([runs.assign(**{column: runs[each]}) for each in columns]), [*pools, column], notes)
        candidates = rows.settings(runs, [*pools, *columns])
        if by is None:
            by = rows.model_columns(runs, _sizes(runs, pools), candidates)
        by = [column_named(list(runs), name) for name in by]
        runs = rows.last_steps(runs, pools, by, notes)
        factor = _factor(runs[column], _sizes(runs, pools), named, metric is not None, prefix, notes)
        models = _models(runs, pools, column, named, factor, by, notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    spread = runs.groupby([*pools, *by])[[name for name in candidates if name not in by]].nunique()
    if mixed := [name for name in spread if spread[name].max() > 1 and not headers.is_run_name(name)]:
        notes.append(
            f"Runs of one size differ in {in_quotes(mixed)}, and are taken as repeats of one model. "
            f"If they are not, choose among them with {prefix}where, or name another pool with {prefix}size."
        )
    return ScoreTable(pools, column, named, models, notes, factor)


def column_named(names: Sequence[str], name: str) -> str:
    """MLflow's "params.train_size" may be called "train_size"."""
    for prefix in ("", "metrics.", "params."):
        if (found := find_column(names, prefix + name)) is not None:
            return found
    raise InputError(f'There is no column "{name}" among {in_quotes(names)}.{suggest(name, names)}')


def _filtered(runs: pd.DataFrame, where: str | None, prefix: str, notes: list[str]) -> pd.DataFrame:
    if where is None:
        return runs
    from acquire.records.conditions import Condition

    condition = Condition(where, f"{prefix}where")
    try:
        columns = {name: runs[column_named(list(runs), name)] for name in condition.columns}
    except InputError as error:
        raise InputError(f"{prefix}where: {error} Put text in single quotes, as in model = 'forest'.") from error
    cells = pd.DataFrame(columns or runs)
    kept = runs[condition.fits(to_table(cells.mask(cells == "")))]
    if kept.empty:
        held = "".join(f' "{name}" holds {in_quotes(each.unique())}.' for name, each in columns.items())
        raise InputError(f"No row fits {where}.{held}")
    notes.append(f"Kept the {len(kept):,} of {counted(len(runs), 'row')} where {where}.")
    return kept


def _choose_columns(
    runs: pd.DataFrame, sizes: Sequence[str], score: str | None, metric: str | None, prefix: str
) -> tuple[list[str], list[str], str]:
    """The size columns, the score's (one, or one for each fold) and the metric. All questions are asked at once."""
    names = list(runs)
    pools = [
        name
        for wanted in sizes
        for name in [each for each in names if fnmatchcase(each, wanted)] or [column_named(names, wanted)]
    ]
    columns = [column_named(names, score)] if score else []
    numeric = [name for name in names if holds_numbers(runs[name]) and not headers.is_bookkeeping(name)]
    free = [name for name in numeric if name not in pools + columns and not headers.is_repeat(name)]
    questions = []
    if not pools:
        pools = [name for name in free if headers.is_size(name)]
        pools = [name for name in pools if runs[name][runs[name] != ""].nunique() > 1] or pools
        are_sources = all(headers.words(name) & {"real", "synthetic"} for name in pools)
        if not pools or (len(pools) > 1 and not are_sources):
            questions.append(f"Which holds the amount of training data? Name it with {prefix}size, once for each pool.")
            if steps := [name for name in free if headers.is_progress(name)]:
                questions.append(f'"{steps[0]}" usually counts training, which more data does not buy.')
    if not columns:
        columns = _score_columns([name for name in numeric if name not in pools], metric)
        if not columns:
            questions.append(f"Which holds the score on validation data? Name it with {prefix}score.")
    if columns and not (metric := metric or headers.metric_named(columns[0])):
        questions.append(
            f'Is "{columns[0]}" better when higher or when lower? Give {prefix}metric: its name, such as accuracy or'
            " rmse, or else score if it is at best 1 and loss if it is at best 0."
        )
    if questions or metric is None:
        found = f"The columns with numbers are {in_quotes(numeric)}." if numeric else "No column holds numbers."
        raise InputError(" ".join([found, *questions]))
    return list(dict.fromkeys(pools)), columns, metric


def _score_columns(numeric: list[str], metric: str | None) -> list[str]:
    """Empty if there is a doubt."""
    results = [name for name in numeric if not name.startswith("param") and not headers.is_on_training_rows(name)]
    named = [name for name in results if headers.metric_named(name)]
    named = [name for name in named if headers.metric_named(name) == metric] or named
    folds = [name for name in named if re.search(r"(?i)(split|fold|seed|scores?)[\W_]?\d+(?![^\W_])", name)]
    if folds and folds == named and len({re.sub(r"(?i)(?<![fr])\d+", "", name) for name in folds}) == 1:
        return folds
    not_scores = (headers.is_size, headers.is_progress, headers.is_repeat, headers.is_run_name)
    found = [name for name in named if name not in folds] or [
        name for name in results if not any(is_other(name) for is_other in not_scores)
    ]
    found = [name for name in found if headers.words(name) & headers.HELD_OUT] or found  # "loss" is of training then
    return found if len(found) == 1 else []


def _complete(runs: pd.DataFrame, columns: list[str], notes: list[str]) -> pd.DataFrame:
    for name in reversed(columns):
        known = np.isfinite(numbers(runs[name], strict=True))
        if not known.any():
            raise InputError(f'"{name}" has no number in any finished run.')
        if not known.all():
            gaps = runs.index[~known].unique()
            places = ", ".join(map(str, gaps[:5])) + (", ..." if len(gaps) > 5 else "")
            notes.append(f'Left out {counted(len(gaps), "row")} with no "{name}" (row {places}).')
        runs = runs[known]
    return runs


def _sizes(runs: pd.DataFrame, pools: list[str]) -> np.ndarray:
    sizes = np.column_stack([numbers(runs[name]) for name in pools])
    for row, pool in np.argwhere(sizes < 0):
        raise InputError(f'"{pools[pool]}" is {sizes[row, pool]:g} in row {runs.index[row]}. A size is 0 or more.')
    return sizes


def _factor(cells: pd.Series, sizes: np.ndarray, metric: str, is_given: bool, prefix: str, notes: list[str]) -> float:
    """What turns the file's scores into the metric's own scale."""
    scores, column, totals = numbers(cells), str(cells.name), sizes.sum(axis=1)
    is_negative = scores.max() <= 0 > scores.min()
    is_plain = headers.is_plain_score(column)
    falls = scores[totals == totals.max()].mean() < scores[totals == totals.min()].mean()
    falls = falls and np.cov(totals, scores)[0, 1] < 0
    if is_plain and not is_given and (is_negative or falls or scores.max() > 1):
        sign = "is negative" if is_negative else "falls as the data grows" if falls else "is over 1"
        raise InputError(
            f'"{column}" {sign}, and its header does not say what it measures. Give {prefix}metric: such as accuracy,'
            " r2 or mse, or else score if it is at best 1 and loss if it is at best 0."
        )
    # A training loss, such as a log-density, can itself be negative. Turning that over would reverse its direction.
    may_be_negative = metric == "loss" and headers.words(column) & {"loss", "neg"} == {"loss"}
    if is_negative and not higher_is_better(metric) and not may_be_negative:
        notes.append(f'"{column}" is a loss with a minus sign, as scikit-learn writes it. The sign is dropped.')
        return -1
    named = headers.metric_named(column)
    is_fraction = span(metric) == (0, 1) or (metric == named == "score" and not is_plain)
    if is_fraction and 1 < scores.min() <= scores.max() <= 100:
        notes.append(f'"{column}" is out of 100, so {scores.max():g} is shown as {scores.max() / 100:.4g}.')
        return 0.01
    return 1


def _models(
    runs: pd.DataFrame, pools: list[str], column: str, metric: str, factor: float, by: list[str], notes: list[str]
) -> list[ModelScores]:
    models = []
    for key, part in runs.groupby(by, sort=False) if by else [((), runs)]:
        scores = factor * numbers(part[column])
        for row in (scores.argmax(), scores.argmin()):
            as_scores(scores[row], metric, f'"{column}" in row {part.index[row]}')
        name = ", ".join(f"{setting} = {value or 'none'}" for setting, value in zip(by, key, strict=True))
        models.append(ModelScores(name, _sizes(part, pools), scores))
    short = [model.name for model in models if count_distinct(model.sizes) < LEAST_POINTS]
    if 0 < len(short) < len(models):
        notes.append(f"Left out {in_quotes(short)}: a curve needs {LEAST_POINTS} or more sizes.")
        return [model for model in models if model.name not in short]
    return models
