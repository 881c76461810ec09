"""Makes scores of whatever a user's trainer gives back: predictions, probabilities or the score itself."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from acquire.core.errors import InputError
from acquire.training import metrics, tags
from acquire.training.metrics import Predictions, Score
from acquire.training.task import Job, Task


def scores(result: Any, task: Task, job: Job) -> list[Score]:
    """The overall score, then one for each group."""
    if hasattr(result, "detach"):  # a torch tensor
        result = result.detach().cpu().numpy()
    if getattr(result, "shape", None) == ():
        result = result.item()
    if isinstance(result, Real | Mapping):
        return _reported(result if isinstance(result, Mapping) else {"score": result}, task)
    if result is None or isinstance(result, str):
        raise InputError(f"it gave {result!r}. Give a model that has `predict`, predictions or a score.")
    if task.validation is None or task.label is None:
        raise InputError("it gave predictions, and there are no validation labels to score them on. Give a score.")
    truth = task.validation[task.label].to_numpy()
    has_tags = task.metric in metrics.OF_CLASSES and tags.are_tags(truth)
    if has_tags:
        truth = tags.as_tuples(truth)
    if isinstance(result, Predictions):
        predictions = result
    elif has_tags:
        predictions = Predictions(*tags.read_predicted(result, tags.names_in(tags.as_tuples(job.train[task.label]))))
    else:
        predictions = _predictions(result, task, job)
    if len(predictions.values) != len(truth):
        raise InputError(f"it gave {len(predictions.values):,} predictions for {len(truth):,} validation rows.")
    if pd.isna(predictions.values).any():
        raise InputError(f"{pd.isna(predictions.values).sum():,} of its predictions are missing.")
    if task.metric in metrics.OF_CLASSES and not has_tags:
        predictions = _in_known_classes(
            predictions, [*task.validation[task.label].unique(), *job.train[task.label].unique()]
        )
    metric = metrics.check(task.metric, task.folder)
    masks = [None, *(np.asarray(group, dtype=bool) for group in task.groups)]
    return [metrics.score(metric, truth, predictions, mask) for mask in masks]


def _reported(result: Mapping[str, Any], task: Task) -> list[Score]:
    value, groups = result.get("score", result.get(task.metric)), list(result.get("groups", ()))
    if len(groups) != len(task.groups):
        raise InputError(
            f"it gave {len(groups)} group scores, and the goal has {len(task.groups)} groups. Give predictions."
        )
    rows = None if task.validation is None else len(task.validation)
    group_rows = [int(np.sum(group)) for group in task.groups]
    return [
        _score(value, result.get("standard_error"), rows, task.metric),
        *(_score(each, None, count, task.metric) for each, count in zip(groups, group_rows, strict=True)),
    ]


def _score(value: Any, error: Any, rows: int | None, metric: Any) -> Score:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        raise InputError(f'its score is {value!r}. Give a number, or {{"score": number}}.')
    value = float(value)
    if metric in metrics.FRACTIONS and not 0 <= value <= 1:
        raise InputError(f"its {metric} is {value:g}. Give a fraction from 0 to 1.")
    if error is not None:
        return metrics.with_error(metric, value, abs(float(error)))
    return metrics.proportion(value, rows) if rows and metric in ("accuracy", "error") else Score(value)


def _predictions(result: Any, task: Task, job: Job) -> Predictions:
    """From a value for each row, or a column of probabilities for each class."""
    assert task.validation is not None
    if isinstance(result, pd.DataFrame) and (named := result.columns.intersection(["prediction", task.label])).size:
        result = result["prediction" if "prediction" in named else task.label]
    array = np.asarray(result)
    if array.ndim == 2 and array.shape[1] > 1:
        classes = result.columns if isinstance(result, pd.DataFrame) else np.unique(job.train[task.label])
        if array.shape[1] != len(classes) or array.dtype.kind not in "fiu":
            raise InputError(
                f'it gave {array.shape[1]} columns. Give one called "prediction", or the probabilities of each class '
                "in a column named for it."
            )
        return _from_probabilities(np.asarray(classes), array)
    values, classes = array.ravel(), np.unique(task.validation[task.label])
    if task.metric in metrics.NEED_PROBABILITIES and len(classes) == 2 and values.dtype.kind == "f":
        return _from_probabilities(classes, np.column_stack([1 - values, values]))
    return Predictions(values)


def _from_probabilities(classes: np.ndarray, chances: np.ndarray) -> Predictions:
    if not (np.all(chances >= 0) and np.allclose(chances.sum(axis=1), 1, atol=0.02)):
        raise InputError("its probabilities are not all from 0 to 1, with a sum of 1 in each row.")
    return Predictions(classes[chances.argmax(axis=1)], classes, chances)


def _in_known_classes(predictions: Predictions, labels: list[Any]) -> Predictions:
    """A file spells the class 1 as "1" or 1.0. Left so, every prediction would silently count as wrong."""
    known = {_spelling(label): label for label in reversed(labels)}

    def translate(values: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(values)
        if not any(_spelling(value) in known for value in distinct) or _has_fractions(distinct, known):
            examples = ", ".join(f'"{label}"' for label in list(dict.fromkeys(labels))[:4])
            raise InputError(f'it predicted "{distinct[0]}", and the classes are such as {examples}. Predict classes.')
        return np.array([known.get(_spelling(value), value) for value in distinct], dtype=object)[codes]

    classes = None if predictions.classes is None else translate(predictions.classes)
    return Predictions(translate(predictions.values), classes, predictions.probabilities)


def _has_fractions(values: np.ndarray, known: Mapping[str, Any]) -> bool:
    return values.dtype.kind == "f" and any(value % 1 and _spelling(value) not in known for value in values)


def _spelling(label: Any) -> str:
    text = str(label).removesuffix(".0")
    return {"True": "1", "true": "1", "False": "0", "false": "0"}.get(text, text)
