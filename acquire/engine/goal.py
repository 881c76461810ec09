"""Decides the next step toward a score: measure, buy a pilot, buy a round, or stop."""

import json
from typing import Any

import numpy as np

from acquire.core.hashing import salt
from acquire.core.money import about
from acquire.engine.market import NANO, Market
from acquire.engine.measure import Gauge, Scores
from acquire.engine.planning import Planning
from acquire.engine.pools import price_pools
from acquire.engine.quote import Quote, Step, amount, blank_quote, purchase_quote
from acquire.engine.trainset import TrainingSet
from acquire.ledger.store import now
from acquire.strategies.forecasters.points import LEAST_POINTS
from acquire.strategies.planners import PLANNERS, design, pilot_size

PILOT_SHARE = 0.2  # of what the budget leaves
FREE_PILOTS = 2  # further ones take a round each


class Pursuit:
    def __init__(self, market: Market, gauge: Gauge) -> None:
        self.market, self.gauge, self.state = market, gauge, market.state
        assert self.state.spec.goal
        self.goal, self.pools, self.targets = self.state.spec.goal, self.state.intake.pools, gauge.targets
        # A new target starts its own count of rounds.
        self.name = f"{salt(self.goal.metric, self.targets.values.tolist()):016x}"
        self.with_counts = True  # until buying for the required counts has stopped short
        self.scores: Scores | None = None  # of all that is owned now
        self.planning: Planning | None = None

    @property
    def is_met(self) -> bool:
        return self.scores is not None and self.targets.are_met(self.scores)

    def next_step(self) -> Step:
        state = self.state
        done = state.ledger.rows("SELECT verdict, round, detail FROM plans WHERE goal = ? AND done", self.name)
        verdicts = [verdict for verdict, *_ in done]
        used = verdicts.count("buy") + max(verdicts.count("pilot") - FREE_PILOTS, 0)
        state.round = state.ledger.value("SELECT count(*) FROM plans WHERE done AND verdict = 'buy'")
        self.data = data = TrainingSet(state)
        points, full = self.gauge.points(data), tuple(data.sizes.tolist())
        self.scores, self.planning = points.get(full), None
        if step := self._unfinished():
            return step
        if self.is_met:
            return self.stop({"reason": ""})
        piloted = {pool for verdict, _, detail in done if verdict == "pilot" for pool in json.loads(detail)["own"]}
        rounds, small = self.goal.rounds - used, self._too_small(piloted)
        awaited = [sizes for sizes, scores in points.items() if scores is None]
        known = {sizes: scores for sizes, scores in points.items() if scores is not None}
        # Unless a run takes days, see first whether the target is met already.
        is_first_look = rounds <= 0 or small.any() or (self.scores is None and state.spec.model.type != "manual")
        if awaited or (is_first_look and full not in points and data.labelled.any()):
            return self._measure(awaited or [full], points)
        if rounds <= 0:
            reason, can_plan = "No rounds are left.", len(known) >= LEAST_POINTS
            return self.stop(Planning(self, known, 1, True).finishing(reason) if can_plan else {"reason": reason})
        if small.any():
            return self._like(small, known, rounds) or self._pilot(small)
        if wanted := self._design(data.sizes, known, rounds):
            return self._measure(wanted, points)
        if len(known) < LEAST_POINTS or self.gauge.runs_left < 1:
            return self.stop(
                {
                    "reason": "There are too few records, or the budget or [model] max_runs allows too few training runs, to go on."
                }
            )
        self.planning = Planning(self, known, int(min(rounds, self.gauge.runs_left)), committed="buy" in verdicts)
        return self.planning.step()

    def begin(self, step: Step) -> None:
        """Put the plan on disk, so that a rerun finishes this purchase before it plans another."""
        ledger = self.state.ledger
        self.state.round += step.action == "buy"
        own = (
            {}
            if step.own is None
            else {
                pool: int(size)
                for pool, size, had in zip(self.pools, step.own, self.data.sizes, strict=True)
                if size > had
            }
        )
        last = ledger.rows("SELECT plan, done, version, detail FROM plans ORDER BY plan DESC LIMIT 1")
        if last and not last[0][1] and last[0][2] == self.state.version and json.loads(last[0][3])["own"]:
            return
        verdict = step.quote.get("verdict", "stop") if step.action == "none" else step.action
        detail = json.dumps({"own": own, "quote": step.quote})
        number = last[0][0] + 1 if last else 1
        ledger.insert(
            "plans",
            (number, now(), self.state.version, self.name, self.state.round, verdict, step.action == "none", detail),
        )

    def end(self) -> None:
        self.state.ledger.rows("UPDATE plans SET done = true WHERE plan = (SELECT max(plan) FROM plans)")

    def standing(self) -> dict[str, Any]:
        """The goal and today's score, for a quote or for `status`."""
        tracked, scores = self.targets.tracked, self.scores
        found = [
            {
                "group": each.group,
                "target": each.target,
                "score": score.get("value"),
                "score_interval": [score["low"], score["high"]] if score.get("low") is not None else None,
            }
            for each, score in zip(tracked, scores or [{}] * len(tracked), strict=True)
        ]
        overall = {key: value for key, value in found[0].items() if key != "group"}
        return overall | {"metric": self.goal.metric, "group_scores": found[1:], "warnings": self._warnings()}

    def _warnings(self) -> list[str]:
        from acquire.training.runs import Score, rows_to_tell

        warnings, validation = [], self.state.held.validation
        for each, score in zip(self.targets.tracked, self.scores or (), strict=False):
            if (
                each.target is not None
                and validation
                and score["low"] is not None
                and score["low"] <= each.target <= score["high"]
            ):
                rows = len(validation) if each.rows is None else int(each.rows.sum())
                needed = rows_to_tell(Score(*(score[key] for key in Score._fields)), each.target, rows)
                warnings.append(
                    f"{rows:,} validation rows{f' of {each.group}' if each.group else ''} cannot tell the target {each.target:g} "
                    f"from today's {score['value']:.4g}. That would take about {needed:,}."
                )
        return warnings

    def _unfinished(self) -> Step | None:
        last = self.state.ledger.rows("SELECT verdict, done, version, detail FROM plans ORDER BY plan DESC LIMIT 1")
        for verdict, done, version, detail in last:
            if not done and version == self.state.version and (planned := json.loads(detail)["own"]):
                own = np.array([planned.get(pool, 0) for pool in self.pools])
                quote = self.quote(
                    verdict, np.maximum(own - self.data.sizes, 0), "The purchase that was begun is finished first."
                )
                return Step(verdict, quote, own)
        return None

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

    def _measure(self, subsets: list[tuple[int, ...]], points: dict[tuple[int, ...], Scores | None]) -> Step:
        new = [sizes for sizes in subsets if sizes not in points]
        if len(new) > self.gauge.runs_left:
            return self.stop({"reason": "The budget or [model] max_runs allows no more training runs."})
        cost = about(len(new) * self.gauge.run_cost * NANO)
        quote = (
            blank_quote(self.market, "measure", "Nothing can be planned until the curve is measured.") | self.standing()
        )
        listing = [dict(zip(self.pools, sizes, strict=True)) for sizes in subsets]
        return Step(
            "measure",
            quote | {"cost": cost, "cost_low": cost, "cost_high": cost, "trainings": listing},
            subsets=subsets,
        )

    def _design(self, sizes: np.ndarray, known: dict[tuple[int, ...], Scores], rounds: int) -> list[tuple[int, ...]]:
        """The subsets still to train on. A run is kept back for each round, to see what it brought."""
        if not sizes.any():
            return []
        full, spare = tuple(sizes.tolist()), self.gauge.runs_left - rounds
        spare = max(spare, min(LEAST_POINTS + 1 - len(known), self.gauge.runs_left - 1), full not in known)
        method = self.state.spec.strategy.planner if self.state.spec.strategy.planner in PLANNERS else "auto"
        # Only earlier rounds' points may stand in for this round's, or each one measured would change the design.
        earlier = known.keys() - set(map(tuple, design(sizes, method=method).tolist()))
        runs = None if spare == np.inf else int(spare) + (full in known)
        rows = design(sizes, runs, method, sorted(earlier) or None) if runs != 0 else np.zeros((0, 0))
        return [at for at in map(tuple, rows.tolist()) if at not in known]

    def _too_small(self, piloted: set[str]) -> np.ndarray:
        """How many more records each pool needs to show a curve, where they are on sale."""
        state, sizes, measure = self.state, self.data.sizes, self.state.intake.measure
        least = pilot_size(sizes)
        for place, name in enumerate(self.pools):
            if name in state.spec.pools and (given := state.spec.pools[name].pilot) is not None:
                least[place] = measure.records(given, f"[pools.{name}] pilot")
        more = np.maximum(least - sizes, 0) * [name not in piloted for name in self.pools]
        if not more.any():
            return more
        more = np.minimum(more, price_pools(self.market, sizes, False).supply).astype(np.int64)
        if not len(self.data.real_rows):  # nothing can be generated or labelled by a model yet
            real = {origin.pool for origin in state.origins.values() if origin.kind in ("labelled", "unlabelled")}
            more = more * [name in real or name in state.intake.pool_rules or not real for name in self.pools]
        return more

    def _pilot(self, more: np.ndarray) -> Step:
        terms = price_pools(self.market, self.data.sizes, False)
        chosen = [
            name in self.state.spec.pools and self.state.spec.pools[name].pilot is not None for name in self.pools
        ]
        share = PILOT_SHARE * self.state.left * NANO / np.count_nonzero(more)
        affordable = np.maximum(np.floor(share / np.maximum(terms.costs, 1e-12)), 1)
        more = np.where(chosen, more, np.minimum(more, affordable)).astype(np.int64)
        names = ", ".join(name for name, count in zip(self.pools, more, strict=True) if count)
        return Step(
            "pilot",
            self.quote("pilot", more, f"There are too few records of {names} to show a curve."),
            self.data.sizes + more,
        )

    def _like(self, small: np.ndarray, known: dict[tuple[int, ...], Scores], rounds: int) -> Step | None:
        """A new class is planned from the curve of a similar one, in place of a pilot."""
        for place, name in enumerate(self.pools):
            pool = self.state.spec.pools.get(name)
            if pool and pool.like and small[place] and not self.data.sizes[place]:
                like = self.pools.index(pool.like)
                rows = np.tile(self.data.sizes, (len(along := design(self.data.sizes[[like]])), 1))
                rows[:, like] = along[:, 0]
                subsets = list(map(tuple, rows.tolist()))
                wanted = [sizes for sizes in subsets if sizes not in known]
                if len(subsets) < LEAST_POINTS or len(wanted) > self.gauge.runs_left - 1:
                    return None
                if wanted:
                    return self._measure(wanted, dict(known))
                return Planning(self, {sizes: known[sizes] for sizes in subsets}, rounds, committed=False).like(
                    place, like
                )
        return None
