"""Trains on subsets and keeps their scores, which count while the model, validation and records stay the same."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from acquire.core.hashing import salt
from acquire.core.money import from_nanos, to_nanos
from acquire.engine.scoring import manual
from acquire.engine.scoring.targets import Targets
from acquire.engine.scoring.trainset import TrainingSet
from acquire.engine.state import State
from acquire.engine.stops import Short, Waiting
from acquire.ledger.store import now
from acquire.training.isolation import TrainingFailed
from acquire.training.task import Task

Sizes = tuple[int, ...]  # records of each pool
Scores = list[dict[str, Any]]  # one for each tracked group: group, value, low, high, error


class Gauge:
    def __init__(self, state: State, clear: Callable[[int], None]) -> None:
        self.state, self.ledger, self.model, self.clear = state, state.ledger, state.spec.model, clear
        self.run_cost, self.is_manual = to_nanos(self.model.run_cost), self.model.type == "manual"

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.state)

    @cached_property
    def setting(self) -> str:
        """Stands for all that a score depends on, but the records trained on."""
        groups = [(each.group, each.rows is None or each.rows.tobytes()) for each in self.targets.tracked]
        terms = [self.state.terms[key] for key in ("model", "metric", "label", "validation", "owned", "seed", "id")]
        return f"{salt(terms, groups):016x}"

    @property
    def runs_left(self) -> float:
        """How many more training runs the cap and the budget allow."""
        cap = (
            math.inf
            if self.model.max_runs is None
            else self.model.max_runs - self.ledger.value("SELECT count(*) FROM trainings")
        )
        return max(min(cap, self.state.left // self.run_cost if self.run_cost else math.inf), 0)

    def name(self, data: TrainingSet, sizes: np.ndarray) -> str:
        return f"{salt(self.setting, self._by_pool(sizes), data.digest(sizes)):016x}"[:10]

    def points(self, data: TrainingSet) -> dict[Sizes, Scores | None]:
        """The subsets that have been trained on, by their sizes; None where the score is awaited."""
        pools, points = self.state.intake.pools, {}
        for name, sizes, scores in self.ledger.rows(
            "SELECT training, sizes, scores FROM trainings WHERE setting = ? ORDER BY ALL", self.setting
        ):
            at = np.array([json.loads(sizes).get(pool, 0) for pool in pools])
            if name == self.name(data, at):
                points[tuple(at.tolist())] = scores and json.loads(scores)
        return dict(sorted(points.items()))

    def measure(self, data: TrainingSet, subsets: list[Sizes]) -> None:
        names = {self.name(data, np.array(sizes)): np.array(sizes) for sizes in subsets}
        if self.is_manual:
            listed = {name for (name,) in self.ledger.rows("SELECT training FROM trainings")}
            self.clear(self.run_cost * len(names.keys() - listed))
            folder = manual.write_subsets(self.state, data, names, self.targets)
            for name in names.keys() - listed:
                self._save(name, self.setting, names[name], None)
            raise Waiting(
                f"Waiting for scores. The training runs ({len(names)}) are listed in {folder / manual.LIST}: "
                "train on each, fill in its score, and bring the file back with `acquire score`."
            )
        from acquire.training.runs import run_jobs

        self.clear(self.run_cost * len(names))
        jobs = (data.job(name, sizes) for name, sizes in sorted(names.items(), key=lambda item: -item[1].sum()))
        with self._paying_for_failure():
            for name, scores in run_jobs(self.model, self.task(data), jobs):
                found = [
                    {"group": each.group, **score._asdict()}
                    for each, score in zip(self.targets.tracked, scores, strict=True)
                ]
                self._save(name, self.setting, names[name], found)

    @contextmanager
    def paying_for_fit(self, name: str) -> Iterator[None]:
        """A model that labels or chooses is a training run too."""
        if self.runs_left < 1:
            raise Short(
                "The budget or [model] max_runs allows no more training runs, and one is needed to label records."
            )
        self.clear(self.run_cost)
        with self._paying_for_failure():
            yield
        self._save(f"{name}, {now().isoformat()}", "labelling", np.zeros(len(self.state.intake.pools), int), [])

    def task(self, data: TrainingSet | None) -> Task:
        """With `data`, to score on its validation records."""
        spec, goal = self.state.spec, self.state.spec.goal
        exclude = [*spec.data.id, *filter(None, [self.state.intake.measure.column])]
        groups = [each.rows for each in self.targets.tracked[1:] if each.rows is not None] if data else []
        metric, higher = (goal.metric, self.targets.higher) if goal else ("accuracy", True)
        validation = data.validation if data else None
        return Task(
            spec.data.label,
            metric,
            validation,
            groups,
            exclude,
            spec.data.media,
            self.state.loaded.folder,
            spec.seed,
            higher,
        )

    @contextmanager
    def _paying_for_failure(self) -> Iterator[None]:
        try:
            yield
        except TrainingFailed:
            if self.state.left >= self.run_cost:
                self._charge(None)
            raise

    def _save(self, name: str, setting: str, sizes: np.ndarray, scores: Scores | None) -> None:
        with self.ledger.transaction():
            text = None if scores is None else json.dumps(scores)
            self.ledger.insert("trainings", (name, setting, self.state.round, json.dumps(self._by_pool(sizes)), text))
            self._charge(name)

    def _charge(self, name: str | None) -> None:
        if self.run_cost:
            self.ledger.insert("charges", (now(), "training", name, "training", from_nanos(self.run_cost)))
            self.state.spent += self.run_cost

    def _by_pool(self, sizes: np.ndarray) -> dict[str, int]:
        return dict(
            sorted((pool, int(size)) for pool, size in zip(self.state.intake.pools, sizes, strict=True) if size)
        )
