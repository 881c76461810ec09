"""What a score campaign does next."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.engine.goals.base import Goal
from acquire.engine.goals.counts import CountsGoal
from acquire.engine.goals.score import details, layout, quotes
from acquire.engine.goals.score.pool_orders import PoolOrders
from acquire.engine.goals.score.position import Position
from acquire.engine.scoring.label_trials import next_sample, next_trial
from acquire.engine.scoring.surplus import next_cut
from acquire.engine.snapshot import Snapshot
from acquire.engine.steps import Buy, Decide, ScoreStanding, Step, Stop, StopReason
from acquire.ledger.facts import PlanRow
from acquire.strategies.planners import Plan, next_stage


class ScoreGoal(Goal):
    """Puts the campaign to the planner, and its answer into a step. The required counts are floors in its plan."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.scores, self.counts = snapshot.scores, CountsGoal(snapshot)
        self.now = Position(snapshot, self.counts)
        self.orders, self.key = PoolOrders(self.counts, self.scores), self.now.goal_key

    def lacking(self) -> str:
        return self.counts.lacking()

    def next_step(self) -> Step:
        return self._step

    @cached_property
    def _step(self) -> Step:
        if self.lacking():
            return self.counts.next_step()
        if begun := self._unfinished_purchase():
            return self.orders.resumed(begun, self.now.standing())
        if decision := layout.follow_labels(self.snapshot):
            return decision
        if awaited := [sizes for sizes, scores in self.scores.points().items() if scores is None]:
            return self._train(awaited, self.now.standing())
        if self.snapshot.wants_pilots and (sample := next_sample(self.market, self.scores, self.now.prices)):
            return self.orders.trial(*sample, self.now.prices, self.now.standing())

        situation = self.now.situation
        stage = next_stage(situation)
        if decision := layout.follow_groups(self.now, stage):
            return decision
        standing, plan = self.now.standing(stage.use), stage.plan
        if len(stage.measure) or not plan:
            return self._train(list(map(tuple, stage.measure.tolist())), standing)
        if plan.verdict != "met" and (subset := next_cut(situation, self.now.group_pools)):
            return self._train([subset], standing)

        is_stuck = self._void_purchases() > len(self.now.pools)
        is_beyond_counts = (situation.owned + plan.buy > situation.floors).any()
        if plan.verdict in ("buy", "pilot") and is_beyond_counts and not is_stuck:
            return self._purchase(plan, standing)
        return self._after_counts(quotes.stop(self.now, plan, standing, is_stuck))

    def unused_records(self, used: dict[str, int] | None) -> np.ndarray:
        data = self.scores.data()
        return data.left_out(data.sizes if used is None else self.scores.in_order(used))

    def label_doubts(self) -> pa.Table:
        return self.scores.labels.doubtful()

    def details(self) -> dict[str, Any]:
        step = self._step
        standing = None if isinstance(step, Decide) or not step.quote else step.quote.standing
        return details.details(self.now, standing.used if standing else None)

    def comparisons(self) -> dict[str, Any]:
        return details.comparisons(self.now)

    def _unfinished_purchase(self) -> PlanRow | None:
        """An edit to the campaign file ends a purchase, once its open orders have come."""
        plans = self.snapshot.facts.plans
        if not plans or plans[-1].done:
            return None
        if plans[-1].version in self.snapshot.versions or self.market.accounts.open:
            return plans[-1]
        return None

    def _void_purchases(self) -> int:
        """Those of this run that could buy nothing."""
        plans = self.snapshot.facts.plans
        return sum(plan.verdict == "void" and plan.ended_in == self.snapshot.run for plan in plans)

    def _train(self, subsets: list[tuple[int, ...]], standing: ScoreStanding) -> Step:
        runs = self.scores.new_runs(subsets)
        if runs > self.now.runs_left:
            return self._after_counts(quotes.out_of_runs(self.now, standing))
        return quotes.training(self.now, subsets, runs, standing)

    def _purchase(self, plan: Plan, standing: ScoreStanding) -> Buy:
        prices, situation = self.now.prices, self.now.situation
        # A floor alone is only what the counts are likely to bring.
        more = self.orders.at_once(np.where(situation.owned + plan.buy > situation.floors, plan.buy, 0), prices)
        if trial := next_trial(self.market, self.scores, prices, more):
            return self.orders.trial(*trial, prices, standing)
        plan = replace(plan, buy=np.maximum(more, np.minimum(plan.buy, prices.floors)).astype(np.int64))
        step = self.orders.buy(plan.verdict, more, prices)
        return replace(step, quote=quotes.purchase(self.now, self.orders, plan, step.quote, standing))

    def _after_counts(self, stop: Stop) -> Step:
        """The score needs or allows nothing more, but the counts may. It is looked at again once they are bought."""
        step = self.counts.next_step(self.orders.junk)
        assert isinstance(step, Buy | Stop) and stop.quote and step.quote
        if isinstance(step, Stop) and step.reason is StopReason.MET:
            return stop
        quote = replace(
            step.quote,
            standing=stop.quote.standing,
            outlook=stop.quote.outlook,
            reason=stop.message,
            chance=stop.quote.chance,
        )
        if isinstance(step, Stop):
            return replace(step, message=f"{stop.message} {step.message}".strip(), quote=quote)
        prices = self.now.prices
        return replace(step, quote=replace(quote, pools=self.orders.by_pool(prices.floors, prices)))
