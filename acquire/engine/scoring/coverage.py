"""Which of the validation records' labels a source has at all. A small sample shows it, at no cost in training."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from acquire.core.errors import InputError
from acquire.engine.scoring.training_set import TrainingSet

if TYPE_CHECKING:
    import pandas as pd

BANDS = 10  # into which a label that is a number is cut
FAIR_SAMPLES = 300  # drawn to see how much a sample of this size lacks by chance
WORTH_SAYING = 0.15  # of the validation records
SCARCE = 0.5  # of their share in validation: with less among the other records, a source's classes are needed


@dataclass(frozen=True)
class Coverage:
    has: int  # of the validation records' classes, or bands
    of: int
    is_bands: bool
    lacking: float  # the share of validation that it has nothing for; 0 unless that is beyond chance
    is_needed: bool  # what it does have is scarce among the other records

    @property
    def handicap(self) -> float:
        """What it lacks, unless it makes up for the others' lack."""
        return 0 if self.is_needed else self.lacking


def coverage(data: TrainingSet, rows: np.ndarray, metric: str) -> Coverage | None:
    """Of these rows of the training set. None where they were chosen, or the label is neither a class nor a number."""
    from acquire.training.estimators import predicts_classes
    from acquire.training.features import kind_of

    orders, validation = data.view.facts.orders, data.validation
    as_they_came = [order.number for order in orders if order.task == "records" and not order.target]
    rows = rows[np.isin(data.orders[rows], as_they_came) & data.labelled[rows]]
    if not len(rows) or validation is None or data.label not in validation:
        return None
    wanted = validation[data.label].dropna()
    if wanted.empty or kind_of(wanted) in ("vector", "list") or isinstance(wanted.iloc[0], dict):
        return None
    try:
        is_bands = not predicts_classes(wanted, metric)
    except InputError:  # the user's own trainer may make sense of it
        return None
    others = np.setdiff1d(np.flatnonzero(data.labelled & (data.pools >= 0)), rows)
    counts = _count(wanted, [data.take(each)[data.label] for each in (rows, others)], is_bands)
    if len(counts[0]) > len(wanted) / 2 or not counts[1].any():
        return None
    shares, is_seen = counts[0] / counts[0].sum(), counts[1] > 0
    is_needed = counts[2][is_seen].sum() <= SCARCE * shares[is_seen].sum() * counts[2].sum()
    return Coverage(int(is_seen.sum()), len(shares), is_bands, _lacking(shares, counts[1]), bool(is_needed))


def _count(wanted: "pd.Series", others: list["pd.Series"], is_bands: bool) -> list[np.ndarray]:
    """The labels in each of the classes or bands of `wanted`: its own first."""
    if not is_bands:
        classes = wanted.unique()
        return [labels.value_counts().reindex(classes, fill_value=0).to_numpy() for labels in (wanted, *others)]
    edges = np.unique(np.quantile(wanted.astype(float), np.arange(BANDS) / BANDS, method="lower"))[1:]
    bands = (np.searchsorted(edges, labels.astype(float), side="right") for labels in (wanted, *others))
    return [np.bincount(each, minlength=len(edges) + 1) for each in bands]


def _lacking(shares: np.ndarray, counts: np.ndarray) -> float:
    fair = np.random.default_rng(0).multinomial(counts.sum(), shares, FAIR_SAMPLES)
    unseen = shares[counts == 0].sum()
    if unseen <= ((fair == 0) @ shares).max():
        return 0
    # Good and Turing: the share of its records in classes not yet seen is about that of classes seen just once.
    lacking = 1 - (1 - unseen) / max(1 - np.count_nonzero(counts == 1) / counts.sum(), 1 - unseen)
    return float(lacking) if lacking >= WORTH_SAYING else 0
