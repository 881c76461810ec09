"""Decides the next step toward a score: measure, buy a pilot, buy a round, or stop."""

from typing import Any

import numpy as np

from acquire.core.hashing import salt
from acquire.core.money import about
from acquire.engine.quote import Quote, Step, amount, blank_quote, purchase_quote
from acquire.engine.scoring.measure import Gauge, Scores, Sizes
from acquire.engine.scoring.pilots import size_pilots
from acquire.engine.scoring.planning import Planning
from acquire.engine.scoring.rounds import Rounds
from acquire.engine.scoring.trainset import TrainingSet
from acquire.engine.sourcing.market import NANO, Market
from acquire.strategies.forecasters.points import LEAST_POINTS
from acquire.strategies.planners import PLANNERS, design

NO_MORE_RUNS = "The budget or [model] max_runs allows no more training runs."


class Pursuit:
    data: TrainingSet  # as of the last `next_step`

    def __init__(self, market: Market, gauge: Gauge) -> None:
        self.market, self.gauge, self.state = market, gauge, market.state
        assert self.state.spec.goal
        self.goal, self.pools, self.targets = self.state.spec.goal, self.state.intake.pools, gauge.targets
        # A new target starts its own count of rounds.
        self.rounds = Rounds(self.state, f"{salt(self.goal.metric, self.targets.values.tolist()):016x}")
        self.with_counts = True  # until buying for the required counts has stopped short
        self.points: dict[Sizes, Scores | None] = {}
        self.scores: Scores | None = None  # of all that is owned now
        self.planning: Planning | None = None

    @property
    def is_met(self) -> bool:
        return self.scores is not None and self.targets.are_met(self.scores)

    @property
    def known(self) -> dict[Sizes, Scores]:
        return {sizes: scores for sizes, scores in self.points.items() if scores is not None}

    def next_step(self) -> Step:
        self.data = data = TrainingSet(self.state)
        self.points, full = self.gauge.points(data), tuple(data.sizes.tolist())
        self.scores, self.planning, self.state.round = self.points.get(full), None, self.rounds.last_number
        if begun := self.rounds.unfinished:
            own = np.array([begun.own.get(pool, 0) for pool in self.pools])
            quote = self.quote(
                begun.action, (own - data.sizes).clip(0), "The purchase that was begun is finished first."
            )
            return Step(begun.action, quote, own)
        if self.is_met:
            return self.stop({"reason": ""})
        if awaited := [sizes for sizes, scores in self.points.items() if scores is None]:
            return self._measure(awaited)
        rounds, pilots = self.goal.rounds - self.rounds.used, size_pilots(self.market, data, self.rounds.piloted)
        # See first whether the target is met already, unless a run takes days and others are needed anyway.
        if self.scores is None and data.labelled.any() and (rounds <= 0 or pilots.any() or not self.gauge.is_manual):
            return self._measure([full])
        if rounds <= 0:
            reason, can_plan = "No rounds are left.", len(self.known) >= LEAST_POINTS
            return self.stop(Planning(self, self.known, 1).finishing(reason) if can_plan else {"reason": reason})
        if pilots.any():
            return self._like(pilots, rounds) or self._pilot(pilots)
        if wanted := self._design(rounds):
            return self._measure(wanted)
        if self.gauge.runs_left < 1:
            return self.stop({"reason": NO_MORE_RUNS})
        if len(self.known) < LEAST_POINTS:
            return self.stop(
                {"reason": f"A curve takes {LEAST_POINTS} training runs, and there are too few records or runs."}
            )
        self.planning = Planning(self, self.known, int(min(rounds, self.gauge.runs_left)))
        return self.planning.step()

    def begin(self, step: Step) -> None:
        wanted = np.zeros(len(self.pools)) if step.own is None else step.own
        growing = np.flatnonzero(wanted > self.data.sizes)
        self.rounds.begin(step, {self.pools[place]: int(wanted[place]) for place in growing})

    def standing(self) -> dict[str, Any]:
        """The goal and today's score, for a quote or for `status`."""
        return {"metric": self.goal.metric, **self.targets.standing(self.scores)}

    def quote(self, action: str, more: np.ndarray, reason: str) -> Quote:
        quote = purchase_quote(self.market, action, more, self.with_counts)
        return quote | self.standing() | {"reason": reason, "pools": self.by_pool(more)}

    def by_pool(self, more: np.ndarray) -> list[dict[str, Any]]:
        groups = self.state.tally.groups
        return [
            {"pool": pool, "have": int(have), "buy": int(buy), "amount": amount(self.market, buy, groups + place)}
            for place, (pool, have, buy) in enumerate(zip(self.pools, self.data.sizes, more, strict=True))
        ]

    def stop(self, why: dict[str, Any]) -> Step:
        """The goal needs or allows nothing more, but the counts may."""
        if self.with_counts and self.state.tally.missing[: self.state.tally.groups].any():
            return Step("counts", purchase_quote(self.market, "counts") | self.standing() | why)
        short = [] if self.is_met else [why["reason"]]
        return Step("none", blank_quote(self.market, "none") | self.standing() | why | {"short": short})

    def _measure(self, subsets: list[Sizes]) -> Step:
        new = sum(sizes not in self.points for sizes in subsets)
        if new > self.gauge.runs_left:
            return self.stop({"reason": NO_MORE_RUNS})
        quote = blank_quote(self.market, "measure", "Nothing can be planned until the curve is measured.")
        quote |= dict.fromkeys(("cost", "cost_low", "cost_high"), about(new * self.gauge.run_cost * NANO))
        quote["trainings"] = [dict(zip(self.pools, sizes, strict=True)) for sizes in subsets]
        return Step("measure", quote | self.standing(), subsets=subsets)

    def _design(self, rounds: int) -> list[Sizes]:
        """The subsets still to train on. A run is kept back for each round, as long as a curve can still be had."""
        sizes, known, runs_left = self.data.sizes, self.known, self.gauge.runs_left
        spare = max(runs_left - rounds, min(LEAST_POINTS + 1 - len(known), runs_left - 1), self.scores is None)
        if not sizes.any() or not spare:
            return []
        method = self.state.spec.strategy.planner if self.state.spec.strategy.planner in PLANNERS else "auto"
        # Only earlier rounds' points may stand in for this round's, or each one measured would change the design.
        earlier = known.keys() - set(self._subsets(design(sizes, method=method)))
        runs = None if spare == np.inf else int(spare) + (self.scores is not None)
        return [at for at in self._subsets(design(sizes, runs, method, sorted(earlier) or None)) if at not in known]

    def _pilot(self, more: np.ndarray) -> Step:
        names = ", ".join(name for name, count in zip(self.pools, more, strict=True) if count)
        quote = self.quote("pilot", more, f"There are too few records of {names} to show a curve.")
        return Step("pilot", quote, self.data.sizes + more)

    def _like(self, pilots: np.ndarray, rounds: int) -> Step | None:
        """A new class is planned from the curve of a similar one, in place of a pilot."""
        sizes, known = self.data.sizes, self.known
        for name, pool in self.state.spec.pools.items():
            if not pool.like or not pilots[new := self.pools.index(name)] or sizes[new]:
                continue
            is_similar = np.arange(len(sizes)) == self.pools.index(pool.like)
            subsets = self._subsets(np.where(is_similar, design(sizes[is_similar]), sizes))
            wanted = [at for at in subsets if at not in known]
            if len(subsets) >= LEAST_POINTS and len(wanted) < self.gauge.runs_left:
                return (
                    self._measure(wanted)
                    if wanted
                    else Planning(self, {at: known[at] for at in subsets}, rounds).like(name)
                )
        return None

    def _subsets(self, rows: np.ndarray) -> list[Sizes]:
        return list(dict.fromkeys(tuple(self.data.without_leaks(row).tolist()) for row in rows))
