"""How well the label check estimates a source's share of wrong labels, beside cleanlab on the same predictions.

    python -m studies.label_errors [TABLE:LABEL ...] [--model-labels COLUMN] [--encoder NAME]

With no table it uses scikit-learn's digits and breast cancer data. cleanlab is compared if it is installed.
"""

import argparse
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from acquire.core.tables import read_table
from acquire.core.values import typed
from acquire.training import vector_cache
from acquire.training.estimators import Learner
from acquire.training.label_check import LabelChecker
from acquire.training.spec import Model
from acquire.training.task import Task

RATES = (0.05, 0.1, 0.2, 0.3, 0.4)
LOOKS = (25, 50, 100, 200, 400)  # a source's records at each round of a campaign


def trials(
    table: pd.DataFrame,
    label: str,
    seed: int,
    records: int = 200,
    trusted: int = 1000,
    model_labels: str | None = None,
    encoder: str | None = None,
) -> Iterator[dict[str, Any]]:
    """One set of trusted records, and a source of each kind."""
    random = np.random.default_rng(seed)
    table = table.dropna(subset=label).sample(frac=1, random_state=seed)
    known, rest = table[: min(trusted, len(table) // 2)], table[min(trusted, len(table) // 2) :]
    model = Model(encoder=encoder, ignore=[model_labels] if model_labels else [])
    task = Task(label, "accuracy", cache=vector_cache.user_cache() if encoder else None)
    checker = LabelChecker(model, task, known)
    for kind, source, sold in _sources(checker, rest, label, records, model_labels, random):
        found, truth = checker.check(source.assign(**{label: sold})), np.mean(sold != source[label])
        yield {
            "source": kind,
            "wrong": truth,
            "error": abs((found.share or 0) - truth),  # no estimate counts as a claim that none is wrong
            **_cleanlab_errors(checker.probabilities(source), sold, truth),
            "covered": found.low <= truth <= found.high,
            "width": found.high - found.low,
            "junk": found.is_junk,
        }
    clean = rest.sample(min(len(rest), LOOKS[-1]), random_state=random)
    yield {"source": "clean, looked at 5 times", "junk": any(checker.check(clean[:count]).is_junk for count in LOOKS)}
    numbers = table.drop(columns=label).select_dtypes("number")
    if varied := list(numbers.columns[numbers.nunique() > 5]):
        ordered = table.sort_values(varied[random.integers(len(varied))], kind="stable")
        low, high = ordered[: len(table) // 2], ordered[len(table) // 2 :]
        checker = LabelChecker(model, task, low.sample(min(len(low), trusted), random_state=seed))
        found = checker.check(high.sample(min(len(high), records), random_state=seed))
        row = {"wrong": 0, "error": found.share or 0, "covered": found.low == 0, "width": found.high - found.low}
        yield {"source": "clean, another domain", **row, "junk": found.is_junk}


def _sources(
    checker: LabelChecker,
    rest: pd.DataFrame,
    label: str,
    records: int,
    model_labels: str | None,
    random: np.random.Generator,
) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Each source's kind, its records with their true labels, and the labels that it sells."""

    def sample(rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        rows = rows.sample(min(len(rows), records), random_state=random)
        return rows, rows[label].to_numpy()

    chances = checker.probabilities(rest[:2000])
    classes = chances.columns
    rest = rest[rest[label].isin(classes)]
    confused = (chances.T @ chances).to_numpy() * (1 - np.eye(len(classes)))
    yield "clean", *sample(rest)
    common = rest[label].value_counts()[lambda counts: counts >= 20].index
    yield "clean, half the classes", *sample(rest[rest[label].isin(random.permutation(common)[: -(-len(common) // 2)])])
    for kind in ("uniform noise", "look-alike classes"):
        source, truth = sample(rest)
        codes = classes.get_indexer(truth)
        uniform = (codes + random.integers(1, len(classes), len(codes))) % len(classes)
        other = uniform if kind == "uniform noise" else confused.argmax(axis=1)[codes]
        yield kind, source, np.where(random.random(len(codes)) < random.choice(RATES), classes[other], truth)
    source, truth = sample(rest)
    yield "coin tosses", source, random.choice(classes, len(source))
    if model_labels:
        yield "real model labels", source, source[model_labels].to_numpy()
        return
    from sklearn.neighbors import KNeighborsClassifier

    others = rest.drop(source.index)[:1000]
    if len(others) >= 50:
        labeller = Learner(KNeighborsClassifier(3), True, named=True)
        trained = labeller.fit(others.drop(columns=label), others[label].to_numpy(), 0)
        yield "a weak model's labels", source, trained.predict(source.drop(columns=label)).values


def _cleanlab_errors(chances: pd.DataFrame, sold: np.ndarray, truth: float) -> dict[str, float]:
    """Of the share that `find_label_issues` flags, and of the share that `num_label_issues` estimates."""
    codes = chances.columns.get_indexer(sold)
    if not find_spec("cleanlab") or len(set(codes)) < 2 or codes.min() < 0:
        return {}
    from cleanlab.count import num_label_issues
    from cleanlab.filter import find_label_issues

    return {
        "cleanlab flags": abs(find_label_issues(codes, chances.to_numpy(), n_jobs=1).mean() - truth),
        "cleanlab counts": abs(num_label_issues(codes, chances.to_numpy()) / len(codes) - truth),
    }


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE:LABEL")
    parser.add_argument("--model-labels", help="a column of labels that a real model gave")
    parser.add_argument("--ignore", action="append", default=[], help="a column that is no feature")
    parser.add_argument("--encoder")
    parser.add_argument("--records", type=int, default=200, help="of each source")
    parser.add_argument("--trusted", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args(arguments)
    named = [each.rpartition(":") for each in given.tables]
    tables = [(typed(read_table(path)).to_pandas().drop(columns=given.ignore), label) for path, _, label in named]
    if not tables:
        from sklearn.datasets import load_breast_cancer, load_digits

        tables = [(load(as_frame=True).frame, "target") for load in (load_digits, load_breast_cancer)]
    rows = [
        row
        for table, label in tables
        for seed in range(given.seeds)
        for row in trials(table, label, seed, given.records, given.trusted, given.model_labels, given.encoder)
    ]
    means = pd.DataFrame(rows).set_index("source").astype(float).groupby("source", sort=False).mean()
    print(means.to_string(float_format="%.3f", na_rep=""))
    return means


if __name__ == "__main__":
    main()
