"""A point for each record, near those of records like it, made with no labels. Routing leans on its neighbours."""

import numpy as np
import pandas as pd

from acquire.training.encoding import Encoding
from acquire.training.features import Featurizer, kind_of
from acquire.training.spec import Model
from acquire.training.task import Task

TOPICS = 256  # to which the counts of words are reduced
BESIDE_CONTENT = 0.25  # the weight of all plain columns together, where a text, file or vector has a weight of 1
MANY_NUMBERS, LIKE_SPREADS = 16, 30  # so many columns, whose spreads are within this factor, are one vector


def vectors_of(table: pd.DataFrame, model: Model, task: Task) -> np.ndarray | None:
    """From the model's features, by its encoder if it has one. None if they tell no two records apart."""
    model = Model(encoder=model.encoder, features=model.features, ignore=model.ignore)
    table = table[model.features_of(table, task)]
    if len(table) < 2 or table.columns.empty:
        return None
    table, media = Encoding(model, task, table).table(table), None if model.encoder else task.media
    content = [name for name in table if name == media or kind_of(table[name]) in ("text", "vector", "signal")]
    blocks = [_with_variance(_points(table[[name]], media), 1) for name in content]
    if not (plain := table.drop(columns=content)).columns.empty:
        blocks.append(_with_variance(_points(plain, None), BESIDE_CONTENT if content else 1))
    vectors = np.hstack(blocks)
    return vectors if vectors.any() else None


def _points(table: pd.DataFrame, media: str | None) -> np.ndarray:
    if _is_one_vector(table):
        return table.to_numpy(np.float32)
    featurize = Featurizer(table, media)
    points = featurize(table)
    if isinstance(points, np.ndarray):
        return points
    if min(points.shape) > TOPICS:
        from sklearn.decomposition import TruncatedSVD

        points = TruncatedSVD(TOPICS, n_iter=3, random_state=0).fit_transform(points.astype(np.float32))
    else:
        points = points.toarray()
    return points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-6) if featurize.words else points


def _is_one_vector(table: pd.DataFrame) -> bool:
    """Scaling each column of an embedding by itself would lose the distances that it has learnt."""
    if table.shape[1] < MANY_NUMBERS or not all(map(pd.api.types.is_float_dtype, table.dtypes)):
        return False
    spreads = table.std(skipna=False).to_numpy(float, na_value=np.nan)
    return bool(spreads.max() <= LIKE_SPREADS * spreads.min())


def _with_variance(points: np.ndarray, variance: float) -> np.ndarray:
    points = (points - points.mean(axis=0)).astype(np.float32, copy=False)
    total = float(np.einsum("ij,ij->", points, points, dtype=float)) / len(points)
    return points * np.float32(np.sqrt(variance / total) if total > 1e-20 else 0)
