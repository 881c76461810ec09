"""Times `worth` beside scikit-learn's `learning_curve` with 10 sizes and 10 folds: same estimator, same cores.

Run `python -m studies.speed.worth [TABLE --label COLUMN]`. With no table, one of Adult's shape is made up.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd
import psutil
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from acquire.core.tables import read_table
from acquire.core.terminal import table
from acquire.core.values import typed
from acquire.curves.worth import worth

ESTIMATORS = {
    "ridge": RidgeClassifier(),
    "logistic": LogisticRegression(),
    "boosting": HistGradientBoostingClassifier(random_state=0),
}


def made_up(label: str) -> pd.DataFrame:
    numbers, labels = make_classification(48_842, 14, n_informative=8, weights=[0.76], flip_y=0.1, random_state=0)
    frame = pd.DataFrame(numbers).add_prefix("x")
    return frame.assign(**{name: frame[name].round().astype(str) for name in frame.columns[:8]}, **{label: labels})


def enlarged(frame: pd.DataFrame, label: str, times: int) -> pd.DataFrame:
    """The rows again and again, with their numbers nudged so that they are not copies."""
    if times == 1:
        return frame
    large, random = pd.concat([frame] * times, ignore_index=True), np.random.default_rng(0)
    for name in large.drop(columns=label).select_dtypes("number"):
        large[name] = large[name] + random.normal(scale=0.01 * large[name].std(), size=len(large))
    return large


def encoded(frame: pd.DataFrame) -> np.ndarray:
    """Both get ready numbers. The cheaper each fit, the more of the time is overhead, and the harder the test."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    words = OneHotEncoder(max_categories=10, sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=words
    ).fit_transform(frame)


def clocks() -> np.ndarray:
    """Seconds on the wall, and seconds of CPU in this process and its workers."""
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return np.array([time.perf_counter(), sum(os.times()[:4]) + workers])


def timed(work: Callable[[], Any]) -> tuple[np.ndarray, Any]:
    start = clocks()
    result = work()
    return clocks() - start, result


def compare(frame: pd.DataFrame, label: str, estimator: Any, jobs: int) -> list[str]:
    features, labels = encoded(frame.drop(columns=label)), pd.factorize(frame[label])[0]
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    peer = partial(learning_curve, cv=folds, train_sizes=np.linspace(0.1, 1, 10), shuffle=True, random_state=0)
    theirs, (sizes, _, scores) = timed(lambda: peer(estimator, features, labels, n_jobs=jobs))
    ours, found = timed(lambda: worth(features, labels, estimator=estimator, metric="accuracy", jobs=jobs))
    points = [point for point in found.curve if point.size >= sizes[0]]
    at = np.log([point.size for point in points])
    mean, error = (np.interp(at, np.log(sizes), each) for each in (scores.mean(axis=1), scores.std(axis=1) / 10**0.5))
    inside = np.abs([point.score for point in points] - mean) <= 1.96 * error
    seconds = [f"{wall:.1f} ({cpu:.1f})" for wall, cpu in (theirs, ours)]
    ratio = "{:.2f} ({:.2f})".format(*ours / theirs)
    return [f"{len(frame):,}", *seconds, ratio, f"{inside.sum()} of {len(inside)}"]


@click.command()
@click.argument("path", required=False)
@click.option("--label", default="income", show_default=True, help="The column of classes to predict.")
@click.option("--estimator", type=click.Choice(list(ESTIMATORS)), default="ridge", help="The model for both.")
@click.option("--times", type=int, multiple=True, default=(1, 10), help="How much to enlarge the table. Repeatable.")
@click.option("--jobs", default=os.cpu_count(), help="Cores for both.")
def main(path: str | None, label: str, estimator: str, times: tuple[int, ...], jobs: int) -> None:
    frame = made_up(label) if path is None else typed(read_table(path)).to_pandas()
    worth(frame.sample(200, random_state=0), label, estimator=ESTIMATORS[estimator], jobs=jobs)  # starts the workers
    rows = [compare(enlarged(frame, label, each), label, ESTIMATORS[estimator], jobs) for each in times]
    click.echo(
        table(
            ["rows", "learning_curve, s (CPU)", "worth, s (CPU)", "ratio", "points in its 95% interval"], rows, left=0
        )
    )


if __name__ == "__main__":
    main()
