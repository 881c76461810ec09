"""The model as it stands, trained on people's labels alone: it labels records, and chooses which to label."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.errors import AcquireError, InputError
from acquire.core.hashing import stable_hash
from acquire.engine.scoring.scorer import Scorer
from acquire.engine.scoring.training_set import MODEL_NAME, TrainingSet
from acquire.ledger.facts import TrainingRow
from acquire.sources.synthetic import Synthetic
from acquire.training.task import Job
from acquire.vendors.live_source import LiveSource

if TYPE_CHECKING:
    from acquire.training.fitted import Fitted


class CurrentModel:
    """Where training is free it is fitted whenever there are new labels, and otherwise once for each purchase."""

    fitted: "Fitted"
    data: TrainingSet

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.name = scorer, ""
        self.is_free = not scorer.run_cost and not scorer.model.max_runs

    @property
    def records(self) -> int:
        """How many it has to learn from."""
        return len(self.scorer.data().real_rows) if self.is_free else len(self.data.real_rows) if self.name else 0

    def cost_for(self, sources: list[LiveSource]) -> int:
        """What `prepare` would be charged."""
        return self.scorer.run_cost if self._is_wanted(sources) else 0

    def prepare(self, sources: list[LiveSource]) -> None:
        """Before a purchase."""
        self.teach(sources)
        if self._is_wanted(sources):
            self._fit()

    def teach(self, sources: list[LiveSource]) -> None:
        """Show generators the real training records, and nothing else."""
        for source in sources:
            if source.connector and source.connector.has("learn") and len((data := self.scorer.data()).real_rows):
                real = data.take(data.real_rows)
                real = real.drop(
                    columns=[name for name in real if name.startswith("_") or name in self.scorer.spec.data.id]
                )
                if isinstance(source.connector.source, Synthetic):  # it copies cells, so it sees no more than it must
                    real = real[self._columns_in_use(list(real))]
                try:
                    source.connector.call(source.connector.source.learn, real)
                except Exception as error:
                    raise AcquireError(
                        f"[sources.{source.name}] could not learn: {type(error).__name__}: {error}"
                    ) from None

    def predict(self, records: pa.Table) -> tuple[np.ndarray, np.ndarray | None]:
        """Each record's label and, if the model has them, its probability of each class."""
        self._require_fit()
        predictions = self.fitted.predictions(self.data.frame(records), with_probabilities=True)
        return predictions.values, predictions.probabilities

    def embed(self, records: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Points for these records, and for those that have labels already."""
        self._require_fit()
        return self.fitted.embed(self.data.frame(records)), self.fitted.embed(self.data.take(self.data.real_rows))

    def _columns_in_use(self, columns: list[str]) -> list[str]:
        """Those that the model sees, or by which records are counted."""
        model, rules = self.scorer.model, self.scorer.view.rules
        counted = [*rules.named_columns, *(column for each in rules.score_sets for column in each.columns)]
        seen = model.features or [name for name in columns if name not in model.ignore]
        return [name for name in columns if name in seen or values.find_column(counted, name)]

    def _is_wanted(self, sources: list[LiveSource]) -> bool:
        """Whether a fit that is paid for or counted has to be made now."""
        specs = [source.rules.spec for source in sources if source.labeller and source.options[0].is_open]
        is_used = any(
            spec.select != "random" or spec.labeller == "model" or (spec.kind == "autolabelled" and not spec.labeller)
            for spec in specs
        )
        return is_used and not self.is_free and self.scorer.runs_left >= 1 and self._next_name() not in ("", self.name)

    def _next_name(self) -> str:
        data = self.scorer.data()
        model = self.scorer.model.fingerprint(self.scorer.view.campaign.folder)
        content = len(data.real_rows) and stable_hash(model, int(data.row_hashes[data.real_rows].sum()))
        return f"{MODEL_NAME}{content:016x} on {len(data.real_rows)} records" if content else ""

    def _require_fit(self) -> None:
        if self.is_free and self._next_name() != self.name:
            self._fit()
        if not self.name and len(self.scorer.data().real_rows) and self.scorer.runs_left < 1:
            raise InputError(
                "The budget or [model] max_runs allows no more training runs, and one is needed to label records."
            )
        if not self.name:
            raise InputError("The model cannot label records before it has any to learn from. Add [data] owned.")

    def _fit(self) -> None:
        from acquire.training.runs import fit

        scorer, name, data = self.scorer, self._next_name(), self.scorer.data()
        scorer.start([scorer.trainings.get(name) or TrainingRow(name, "labelling", 0, {}, [], "", 0)])
        self.fitted = fit(scorer.model, scorer.task(), Job(name, data.take(data.real_rows)))
        self.name, self.data = name, data
