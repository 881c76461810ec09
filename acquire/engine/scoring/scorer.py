"""Trains on subsets and keeps their scores, which count while the model, validation and records stay the same."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.core.errors import InputError, error_context
from acquire.core.hashing import digest_file, stable_hash
from acquire.core.money import to_nanos
from acquire.engine.scoring import manual
from acquire.engine.scoring.pools import PoolLayout
from acquire.engine.scoring.targets import Targets
from acquire.engine.scoring.training_set import TrainingSet
from acquire.engine.steps import Stop, StopReason
from acquire.ledger.accounts import TRAINING
from acquire.ledger.facts import TrainingRow
from acquire.records.identity import VALIDATION
from acquire.records.open_ledger import OpenLedger
from acquire.training.task import Task

Sizes = tuple[int, ...]  # records of each pool
Scores = list[dict[str, Any]]  # one for each tracked group: group, value, low, high, error


def cache_of(ledger: Path) -> Path:
    """The folder for encoded records."""
    return ledger.with_suffix(".cache")


class Scorer:
    def __init__(self, opened: OpenLedger, say: Callable[[str], None] | None = None) -> None:
        self.opened, self.view, self.spec, self.model, self.say = (
            opened,
            opened.view,
            opened.spec,
            opened.spec.model,
            say,
        )
        self.trainings, runs = opened.facts.trainings, opened.facts.runs
        self.layout = PoolLayout.saved(runs[-1].detail if runs and self.spec.goal else {}, self.view.rules)
        self.run_cost, self.is_manual = to_nanos(self.model.run_cost), self.model.type == "manual"
        self._data: tuple[object, TrainingSet] | None = None

    @property
    def pools(self) -> list[str]:
        return [pool.name for pool in self.layout.pools(self.view.rules)]

    @property
    def is_free(self) -> bool:
        return not self.run_cost and not self.is_manual

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.view)

    @cached_property
    def fingerprints(self) -> dict[str, Any]:
        goal, folder = self.spec.goal, self.view.campaign.folder
        metric = goal and [goal.metric, digest_file(folder / goal.metric.rpartition(":")[0])]
        return {"model": goal and self.model.fingerprint(folder), "metric": metric}

    @cached_property
    def setting(self) -> str:
        """Stands for all that a score depends on, but the records trained on."""
        data, tables = self.spec.data, self.view.owned.fingerprints
        groups = [(each.group, each.rows is None or each.rows.tobytes()) for each in self.targets.tracked]
        terms = [
            *self.fingerprints.values(),
            data.label,
            tables["validation"],
            tables["owned"],
            self.spec.seed,
            data.id,
        ]
        return f"{stable_hash(terms, groups):016x}"

    @property
    def runs_left(self) -> float:
        """How many more training runs the cap and the budget allow."""
        most = (
            math.inf
            if self.model.max_runs is None
            else self.model.max_runs - sum(row.starts for row in self.trainings.values())
        )
        return max(min(most, self.opened.accounts.left // self.run_cost if self.run_cost else math.inf), 0)

    def data(self) -> TrainingSet:
        outcomes = self.opened.records().outcome
        data = self._data[1] if self._data and self._data[0] is outcomes else TrainingSet(self.view)
        self._data = outcomes, data.arranged(self.layout)
        return self._data[1]

    def points(self) -> dict[Sizes, Scores | None]:
        """The subsets that have been trained on, by their sizes; None where a manual score is awaited."""
        data, points = self.data(), dict[Sizes, Scores | None]()
        for row in (row for row in self.trainings.values() if row.setting == self.setting):
            if row.content is None and not self.view.has_lost_records:  # format 1 kept none
                plain = data.arranged(PoolLayout())
                sizes = np.array([row.sizes.get(pool, 0) for pool in plain.pool_names])
                if (sizes <= plain.sizes).all() and sizes.sum() == sum(row.sizes.values()):
                    row.content = plain.content(sizes)
                    self.opened.journal.save(row)
            if row.content and (row.scores or self.is_manual) and (at := data.find(row.sizes, row.content)) is not None:
                points[tuple(at.tolist())] = row.scores or points.get(tuple(at.tolist()))
        return dict(sorted(points.items()))

    def new_runs(self, subsets: list[Sizes]) -> int:
        """How many of these would have to be paid for."""
        return sum(not row.scores and not (self.is_manual and row.starts) for row in self._rows(subsets, 0))

    def train(self, subsets: list[Sizes], round_: int) -> Stop | None:
        data, rows = self.data(), dict(zip(subsets, self._rows(subsets, round_), strict=True))
        for row in (row for row in rows.values() if row.scores):
            self._save(row)
        rows = {sizes: rows[sizes] for sizes in sorted(rows, key=sum, reverse=True) if not rows[sizes].scores}
        if self.is_manual and rows:
            folder = manual.write_subsets(
                self.view, data, {row.training: np.array(at) for at, row in rows.items()}, self.targets
            )
            self.start([row for row in rows.values() if not row.starts])
            return Stop(
                StopReason.SCORES,
                f"Waiting for scores. The training runs ({len(rows)}) are listed in {folder / manual.LIST}: "
                "train on each, fill in its score, and bring the file back with `acquire score`.",
            )
        from joblib import effective_n_jobs

        from acquire.training.runs import run_jobs

        # A run that costs money is booked as it starts, so only as many are handed over as can start at once.
        is_counted, waiting = self.run_cost or self.model.max_runs, list(rows.items())
        at_once = effective_n_jobs(self.model.jobs) if is_counted and not self.model.dask else len(waiting)
        if self.say and waiting:
            self.say(f"Training on {len(waiting)} subset{'s' * (len(waiting) > 1)}.")
        while waiting:
            some, waiting = {row.training: (at, row) for at, row in waiting[:at_once]}, waiting[at_once:]
            self.start([row for _, row in some.values()] if is_counted else [])
            try:
                for name, scores in run_jobs(
                    self.model, self.task(), (data.job(name, np.array(at)) for name, (at, _) in some.items())
                ):
                    row = some[name][1]
                    row.scores = [
                        {"group": each.group, **score._asdict()}
                        for each, score in zip(self.targets.tracked, scores, strict=True)
                    ]
                    row.starts = max(row.starts, 1)
                    self._save(row)
            finally:
                self._commit()
        self._commit()
        return None

    def bring(self, table: pa.Table) -> dict[str, int]:
        """Take the scores of manual runs. One that was brought before is replaced."""
        asked = [
            row for row in self.trainings.values() if self.spec.goal and self.is_manual and row.setting == self.setting
        ]
        if not asked:
            raise InputError(
                'No training run has been asked for. They are listed by `acquire run`, with [model] type = "manual".'
            )
        for row in (changed := manual.read_scores(table, asked, self.targets)):
            self.opened.journal.save(row)
        if changed:
            self.opened.facts.runs[-1].final_at = None
            self.opened.journal.save(self.opened.facts.runs[-1])
        return {"recorded": len(changed), "awaited": sum(scores is None for scores in self.points().values())}

    def start(self, rows: list[TrainingRow]) -> None:
        for row in rows:
            row.starts += 1
            self.opened.journal.save(row)
            if self.run_cost:
                self.opened.accounts.charge(TRAINING, row.training, TRAINING, self.run_cost)
        self._commit()

    def task(self) -> Task:
        spec, campaign = self.spec, self.view.campaign
        return Task(
            spec.data.label,
            spec.goal.metric if spec.goal else "accuracy",
            self.data().validation,
            [each.rows for each in self.targets.tracked[1:] if each.rows is not None] if spec.goal else [],
            [*spec.data.id, *filter(None, [self.view.rules.size.column])],
            spec.data.media,
            campaign.folder,
            spec.seed,
            self.targets.higher if spec.goal else True,
            cache=cache_of(campaign.ledger),
            say=self.say,
        )

    def check(self) -> None:
        """Raise for a model that cannot do what the campaign asks of it. Nothing is trained."""
        spec, model, owned, folder = self.spec, self.model, self.view.owned, self.view.campaign.folder
        for name, source in spec.sources.items():
            if (source.labeller == "model" or source.select != "random") and model.type in ("command", "manual"):
                raise InputError(
                    f'[sources.{name}] labels or chooses with the model, which type = "{model.type}" cannot give.'
                )
            if spec.goal and model.type == "sklearn" and source.kind == "unlabelled" and not source.labelled_later:
                raise InputError(
                    f"[sources.{name}] is unlabelled, which a scikit-learn model cannot use. Give it a label_price."
                )
        if spec.goal or any(source.labelled_later for source in spec.sources.values()):
            with error_context("[model]"):
                model.check(folder)
        if not spec.goal:
            return
        from acquire.training import metrics, runs

        if not self.is_manual:
            metrics.check(spec.goal.metric, folder)
        if VALIDATION in owned.batches and len(owned.held_out) and owned.held_out.all():
            raise InputError(
                "[data]: every owned record is also in validation, so none could be trained on. Split them."
            )
        if model.type == "sklearn" and not owned.validation:
            raise InputError(
                "[data]: there are no labelled records to validate on. Give validation, or more owned records."
            )
        if model.encoder or (spec.data.media and model.type == "sklearn"):
            runs.check(model, self.task(), [self.data().take(self.data().real_rows)])

    def _rows(self, subsets: list[Sizes], round_: int) -> list[TrainingRow]:
        """Each subset's row. The same records under other pools' names have their score already."""
        data, rows = self.data(), []
        known = {row.content: row for row in self.trainings.values() if row.setting == self.setting}
        for sizes in subsets:
            by_pool, content = (
                {pool: size for pool, size in sorted(zip(self.pools, sizes, strict=True)) if size},
                data.content(np.array(sizes)),
            )
            name, same = f"{stable_hash(self.setting, by_pool, content):016x}"[:10], known.get(content)
            new = TrainingRow(name, self.setting, round_, by_pool, same.scores if same else None, content, 0)
            rows.append(same if same and same.sizes == by_pool else self.trainings.get(name, new))
        return rows

    def _save(self, row: TrainingRow) -> None:
        self.opened.journal.save(row)
        if self.opened.can_write and self.run_cost:
            self.opened.journal.commit()
        elif self.opened.can_write:
            self.opened.journal.commit_if_full()

    def _commit(self) -> None:
        if self.opened.can_write:
            self.opened.journal.commit()
