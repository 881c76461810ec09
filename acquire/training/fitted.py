"""A trained model, as the engine uses it: to label records and to choose them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from acquire.core.errors import InputError
from acquire.training import tags
from acquire.training.features import Featurizer
from acquire.training.metrics import Predictions, probabilities_of


@dataclass(frozen=True)
class Fitted:
    model: Any  # a `TrainedEstimator`, or whatever the user's function returned
    is_estimator: bool
    features: list[str]
    labels: np.ndarray | None  # the classes, or tuples of tags, that it was trained on; sorted
    sample: pd.DataFrame  # training rows, from which `embed` takes its scales
    media: str | None = None
    encode: Callable[[pd.DataFrame], pd.DataFrame] | None = None  # gives a table the vectors of [model] encoder

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.predictions(frame).values

    def probabilities(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
        """The classes, and each row's probability of each; None if the model has none."""
        found = self.predictions(frame, with_probabilities=True)
        return None if found.probabilities is None or found.classes is None else (found.classes, found.probabilities)

    def embed(self, frame: pd.DataFrame) -> np.ndarray:
        """A point for each row, near those of similar rows: the model's own `embed`, or else its scaled features."""
        if hasattr(self.model, "embed"):
            return np.asarray(self.model.embed(self._inputs(frame)), dtype=float)
        return Featurizer(self.sample, self.media, dense=True)(self._encoded(frame).reindex(columns=self.features))

    def predictions(self, frame: pd.DataFrame, with_probabilities: bool = False) -> Predictions:
        rows = self._inputs(frame)
        if self.is_estimator:
            return self.model.predict(rows, with_probabilities)
        if self.labels is not None and tags.are_tags(self.labels):
            return Predictions(*tags.read_predicted(self.model.predict(rows), tags.names_in(self.labels)))
        values = np.asarray(self.model.predict(rows))
        if values.shape not in ((len(rows),), (len(rows), 1)):
            raise InputError(f"`predict` gave shape {values.shape} for {len(rows)} rows. Give one value a row.")
        chances = probabilities_of(self.model, rows) if with_probabilities else None
        classes = getattr(self.model, "classes_", self.labels)
        if chances is None or classes is None:
            return Predictions(values.ravel())
        if chances.shape != (len(rows), len(classes)):
            raise InputError(
                f"`predict_proba` gave shape {chances.shape} for {len(rows)} rows and {len(classes)} classes. "
                "Name its columns in the model's `classes_`."
            )
        return Predictions(values.ravel(), np.asarray(classes), chances)

    def _inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        # A user's scikit-learn model remembers which columns it was trained on, and takes no others.
        return self._encoded(frame).reindex(columns=list(getattr(self.model, "feature_names_in_", self.features)))

    def _encoded(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.encode(frame) if self.encode else frame
