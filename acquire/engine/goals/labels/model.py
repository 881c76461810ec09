"""The goal of a model's score, where the labels to train on come from `[labellers]`."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.core.money import NANO
from acquire.engine.buying.quotes import blank_quote
from acquire.engine.goals.base import Goal
from acquire.engine.goals.labels.base import LabelGoal
from acquire.engine.labelling.validation import more_validation
from acquire.engine.scoring.scores import RunScores
from acquire.engine.steps import ScoreStanding, Step, Stop, StopReason, Train, finite
from acquire.strategies.labels import Share

FIRST_STAKE = 0.05  # of the budget, toward a target. Until there is a curve, each stage then doubles the spend
FEWEST_POINTS = 4  # of score against money, to forecast from
BESIDE_VENDORS = 0.5  # of the budget, the most that labelling takes before vendors' records have had their turn


class LabelledModelGoal(LabelGoal):
    """The router says whom to ask. Toward a target, the planner says how much to spend, and when to give up."""

    def step_for_labels(self) -> Step:
        step, job = self._toward_the_score(), self.job.job
        if not isinstance(step, Stop) or step.reason is not StopReason.MET:
            return step
        if self.snapshot.spec.buys_validation and step.quote and _is_unsure(step.quote.standing):
            picks = more_validation(job, job.budget - job.spent)
            return self.ask(picks, None) if picks else step
        return step

    def _toward_the_score(self) -> Step:
        job = self.job.job
        if self.snapshot.spec.buys_validation and self.snapshot.view.validation is None:
            if self.job.round.verdict == "ask" and not self.snapshot.view.stored.is_validation.any():
                return self.ask(self.job.round.picks, self.job.round.cost_to_finish)
            return self.stop(StopReason.BUDGET, "No validation labels could be bought, so no model can be scored.")
        if not self._vendors_goal:
            return self._label_with(job.budget - job.spent)
        has_vendors_begun = any(plan.purpose in ("score", "trial") for plan in self.snapshot.facts.plans)
        if not has_vendors_begun:
            step = self._label_with(BESIDE_VENDORS * job.budget - job.spent)
            if not isinstance(step, Stop):
                return step
        step = self._vendors_goal.next_step()
        is_met = isinstance(step, Stop) and step.reason is StopReason.MET and self.snapshot.scores.targets.aimed
        if isinstance(step, Stop) and not is_met:
            further = self._label_with(job.budget - job.spent)
            return step if isinstance(further, Stop) else further
        return step

    @property
    def key(self) -> str:  # type: ignore[override]
        return self._vendors_goal.key if self._vendors_goal else ""

    def standing(self) -> ScoreStanding:
        standing = self.snapshot.scores.targets.standing(self._scores, None)
        if self.snapshot.spec.buys_validation and not self.job.has_trusted:
            standing.warnings.append("No labeller is trusted, so the score is agreement with labels that may be wrong.")
        return standing

    def unused_records(self, used: dict[str, int] | None) -> np.ndarray:
        return self._vendors_goal.unused_records(used) if self._vendors_goal else super().unused_records(used)

    def label_doubts(self) -> pa.Table | None:
        return self._vendors_goal.label_doubts() if self._vendors_goal and self._can_score else None

    def details(self) -> dict[str, Any]:
        return self._vendors_goal.details() if self._vendors_goal and self._can_score else {}

    @cached_property
    def _vendors_goal(self) -> Goal | None:
        """For the records that are on sale beside the user's own."""
        from acquire.engine.goals.score.goal import ScoreGoal

        has_vendors = any(not source.rules.is_own for source in self.market.sources)
        return ScoreGoal(self.snapshot) if has_vendors else None

    @property
    def _can_score(self) -> bool:
        return not self.snapshot.spec.buys_validation or self.snapshot.view.validation is not None

    @cached_property
    def _everything(self) -> tuple[int, ...]:
        return tuple(self.snapshot.scores.data().sizes.tolist())

    @cached_property
    def _scores(self) -> RunScores | None:
        """Of a model trained on today's labels, if one has been."""
        return self.snapshot.scores.points().get(self._everything) if self._can_score else None

    def _label_with(self, money: float) -> Step:
        targets, has_labels = self.snapshot.scores.targets, any(self._everything)
        if targets.aimed and has_labels and not self._scores:
            return self._train()
        if targets.aimed and self._scores and targets.are_met(self._scores):
            return self.stop(StopReason.MET, "")
        if targets.aimed and self._scores and money > 0 and (step := self._next_stage(money)):
            return step
        if money > 0 and (found := self.job.round_within(money)).verdict == "ask":
            return self.ask(found.picks, found.cost_to_finish)
        if not has_labels:
            return self.stop(StopReason.BUDGET, "No label to train on could be bought.")
        if not self._scores:
            return self._train()
        why = "The budget is spent." if self.job.round.verdict == "spent" else "No further answer is likely to help."
        return self.stop(StopReason.GAVE_UP if targets.aimed else StopReason.MET, why)

    def _next_stage(self, money: float) -> Step | None:
        """A round within the amount that the curve of score against money calls for. None if that buys nothing."""
        job, targets, goal = self.job.job, self.snapshot.scores.targets, self.job.goal
        spends, scores = self._curve()
        stage, cost, chance = max(job.spent, FIRST_STAKE * job.budget), Share(money, 0, money), None
        if len(spends) >= FEWEST_POINTS:
            from acquire.strategies.planners import plan_purchase

            price = max(labeller.price for labeller in job.labellers)  # money is counted in the dearest's answers
            plan = plan_purchase(
                spends / price,
                [[each[at]["value"] for at in targets.aimed] for each in scores],
                owned=[math.ceil(spends[-1] / price)],
                costs=[price],
                target=np.array([targets.tracked[at].target for at in targets.aimed], float),
                metric=targets.metric,
                noise=max(scores[-1][at]["error"] or 0 for at in targets.aimed),
                budget=money,
                spent=job.spent,
                rounds=None,
                **goal.model_dump(include={"risk", "penalty"}, exclude_none=True),
            )
            if plan.verdict in ("out_of_reach", "not_worth_it"):
                return self.stop(StopReason.GAVE_UP, plan.reason)
            stage, cost, chance = (
                plan.buy[0] * price,
                Share(plan.cost, plan.cost_low, plan.cost_high),
                finite(plan.chance),
            )
        if any(labeller.slow for labeller in job.labellers):  # there are too few waits for small stages
            stage = money
        found = self.job.round_within(min(stage, money))
        return self.ask(found.picks, cost, chance=chance) if found.verdict == "ask" else None

    def _curve(self) -> tuple[np.ndarray, list[RunScores]]:
        """What had been spent on labels to train on at each score that was measured, and those scores."""
        facts, scores = self.snapshot.facts, self.snapshot.scores
        rounds = {order.order_id: order.round for order in facts.orders if order.task == "labels"}
        by_round = np.zeros(max([0, *(plan.round for plan in facts.plans)]) + 1)
        for charge in facts.charges:
            if charge.order_id in rounds:
                by_round[rounds[charge.order_id]] += charge.nanos * NANO
        spends = by_round.cumsum() - self.job.validation_cost
        measured = sorted(
            (row for row in scores.trainings.values() if row.setting == scores.setting), key=lambda row: row.round
        )
        points = {spends[row.round]: row.scores for row in measured if row.scores and spends[row.round] > 0}
        return np.array(list(points)), list(points.values())

    def _train(self) -> Step:
        scores = self.snapshot.scores
        runs = scores.new_runs([self._everything])
        if runs > scores.runs_left(self.market.accounts.left):
            return self.stop(StopReason.BUDGET, "The budget or [model] max_runs allows no more training runs.")
        costs: dict[str, Any] = dict.fromkeys(
            ("cost", "cost_low", "cost_high", "cost_now"), runs * scores.run_cost * NANO
        )
        quote = blank_quote(
            self.market,
            "measure",
            reason="The model is trained on the labels so far.",
            trainings=[dict(zip(scores.pools, self._everything, strict=True))],
            standing=self.standing(),
            **costs,
        )
        return Train(quote, [self._everything])


def _is_unsure(standing: ScoreStanding | None) -> bool:
    """Whether a target lies within its score's interval."""
    scores = [vars(standing), *standing.group_scores] if standing else []
    bands = [(each["target"], *each["score_interval"]) for each in scores if each["score_interval"]]
    return any(target is not None and low <= target <= high for target, low, high in bands)
