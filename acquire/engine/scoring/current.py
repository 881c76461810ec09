"""The model as it stands, trained on people's labels alone: it labels records, and chooses which to label."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from acquire.core.errors import InputError
from acquire.core.hashing import salt
from acquire.engine.scoring.measure import Gauge
from acquire.engine.scoring.trainset import MODEL_NAME, TrainingSet
from acquire.training.task import Job

if TYPE_CHECKING:
    from acquire.training.fitted import Fitted


class CurrentModel:
    fitted: "Fitted"
    data: TrainingSet

    def __init__(self, gauge: Gauge) -> None:
        self.gauge, self.state, self.name = gauge, gauge.state, ""

    @property
    def records(self) -> int:
        """How many it can learn from."""
        return len(TrainingSet(self.state).real_rows)

    def predict(self, records: pa.Table) -> tuple[np.ndarray, np.ndarray | None]:
        """Each record's label and, if the model has them, its probability of each class."""
        self._refresh()
        predictions = self.fitted.predictions(self.data.frame(records), with_probabilities=True)
        return predictions.values, predictions.probabilities

    def embed(self, records: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Points for these records, and for those that have labels already."""
        self._refresh()
        return self.fitted.embed(self.data.frame(records)), self.fitted.embed(self.data.real())

    def _refresh(self) -> None:
        from acquire.training.runs import fit

        state, data = self.state, TrainingSet(self.state)
        rows = data.real_rows
        if not len(rows):
            raise InputError("The model cannot label records before it has any to learn from. Add [data] owned.")
        fingerprint = salt(state.spec.model.fingerprint(state.loaded.folder), data.numbers[rows].tobytes())
        name = f"{MODEL_NAME}{fingerprint:016x} on {len(rows)} records"
        if name != self.name:
            with self.gauge.paying_for_fit(name):
                self.fitted = fit(state.spec.model, self.gauge.task(None), Job(name, data.real()))
            self.name, self.data = name, data
