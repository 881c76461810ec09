"""`plan_purchase`: checks the question, forecasts, and hands it to the planner named."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from acquire.core.errors import InputError, suggest
from acquire.strategies.forecasters.auto import LearntForecast
from acquire.strategies.forecasters.bootstrap import RESAMPLES, BootstrapForecast
from acquire.strategies.forecasters.points import (
    LEAST_POINTS,
    as_floats,
    as_points,
    as_scores,
    check_enough,
    count_distinct,
    refuse,
)
from acquire.strategies.metrics import higher_is_better, meets
from acquire.strategies.planners.constants import LEAST_PILOT
from acquire.strategies.planners.constraints import Constraints, check_constraints
from acquire.strategies.planners.correction import fit_correction
from acquire.strategies.planners.goals import plan_budget, plan_or_decline, plan_target, plan_writer
from acquire.strategies.planners.loc import estimate, fit_requirement, plan_estimate, plan_loc
from acquire.strategies.planners.optimiser import Optimiser
from acquire.strategies.planners.outlook import Outlook
from acquire.strategies.planners.plan import Plan
from acquire.strategies.planners.subsets import pilot_size
from acquire.strategies.planners.verdicts import PlanWriter

PLANNERS = ("auto", "loc", "regression", "ensemble", "corrected")
PROXY_DOUBT = 0.3  # assumed: a similar class's error is within about 30% of the new class's, at the same size


def plan_purchase(
    sizes: ArrayLike,
    scores: ArrayLike,
    *,
    owned: ArrayLike,
    costs: ArrayLike,
    target: ArrayLike | None = None,
    limits: ArrayLike | None = None,
    penalty: float | None = None,
    risk: float | None = None,
    rounds: int | None = 1,
    metric: str = "accuracy",
    method: str | Callable[..., Plan] = "auto",
    seed: int = 0,
    budget: float | None = None,
    spent: float = 0.0,
    floors: ArrayLike | None = None,
    noise: ArrayLike | None = None,
    round_cost: float = 0.0,
    setup: ArrayLike | None = None,
    proxy: bool = False,
    committed: bool = False,
    family: str = "power",
    correction: float | tuple[ArrayLike, ArrayLike] | None = None,
) -> Plan:
    """How many records of each pool to buy now, so as to meet `target` within `rounds` at the least cost.

    `risk` (default 0.1) is the accepted chance of ending without a target that the budget could have bought; or give
    the `penalty` for a miss. The plan's `chance` is the plain chance of meeting the target, which may be lower than
    1 - risk. With `rounds=None` the planner chooses their number. With a column of `scores` for each of several
    targets, all must be met. With no `target`, it buys the best score for `budget`. docs/planning.md has every keyword.

    >>> sizes, scores = [100, 200, 400, 800, 1600], [0.70, 0.76, 0.81, 0.85, 0.88]
    >>> plan = plan_purchase(sizes, scores, owned=[1600], costs=[0.5], target=0.9, rounds=3)
    >>> plan.verdict, plan.chance > 0.8
    ('buy', True)
    """
    money: dict[str, Any] = {"owned": owned, "costs": costs, "limits": limits, "floors": floors, "setup": setup}
    money |= {"round_cost": round_cost, "budget": budget, "rounds": rounds, "penalty": penalty, "risk": risk}
    at, values = as_points(sizes, scores, metric)
    terms = check_constraints(at.max(axis=0, initial=0), committed=committed, spent=spent, **money)
    if target is None:
        return _plan_for_budget(at, values, terms, metric, noise, seed)
    targets, noises = _check_targets(values, target, noise, metric)
    values = values.reshape(len(at), len(targets))
    if callable(method):
        goal = {
            "target": target,
            "metric": metric,
            "seed": seed,
            "noise": noise,
            "proxy": proxy,
            "committed": committed,
        }
        return adopt(method(sizes, scores, method="auto", **money, **goal), terms)
    check_planner(method)

    within = at.sum(axis=1) * (at <= terms.owned).all(axis=1)  # today's score is that of the largest run on owned data
    now = values[(within > 0) & (within == within.max(initial=0))]
    met = bool(not proxy and len(now) and meets(now.mean(axis=0), targets, metric).all())
    unmeasured = ~at.any(axis=0) & (terms.most > terms.owned)
    pilot = terms.afford(np.where(unmeasured | (terms.owned < LEAST_PILOT), pilot_size(terms.owned), 0))
    if count_distinct(at) < LEAST_POINTS:
        writer = PlanWriter(terms)
        if met:
            return writer.once(terms.least, 1, "met", "The target is already met.")
        if (pilot > terms.owned).any():
            return writer.once(pilot, np.nan, "pilot", "There is too little data to show a curve. Buy a pilot first.")
        check_enough(at)

    known = terms.within_horizon(at.max(axis=0))
    forecasts: list[Any] = [
        LearntForecast(at, column, metric, error, PROXY_DOUBT * proxy)
        if method == "auto"
        else BootstrapForecast(at, column, metric, family, seed, RESAMPLES if method in ("loc", "ensemble") else 1)
        for column, error in zip(values.T, noises, strict=True)
    ]
    outlook = Outlook(forecasts, list(range(len(targets))), targets, terms.owned)
    if met:
        return plan_writer(outlook, known, seed).once(terms.least, 1, "met", "The target is already met.")
    if method == "auto":
        plan = plan_target(outlook, known, seed)
    elif method == "loc":
        unit = np.maximum(at.max(axis=0), terms.pad)
        optimiser = Optimiser(fit_requirement(estimate(forecasts, targets, known), unit, known, seed).cdf, known, seed)
        plan = plan_or_decline(plan_loc(optimiser), optimiser, plan_writer(outlook, known, seed))
    else:
        margin = _margin(correction, metric, family) if method == "corrected" else 0
        schedule = plan_estimate(estimate(forecasts, targets + margin, known, mean=True), known)
        writer = plan_writer(outlook, known, seed)
        plan = writer.follow(schedule) if schedule else writer.decline(np.nan, np.nan)
    if plan.verdict != "buy" and (pilot > terms.least)[unmeasured].any() and terms.spend(pilot) < (penalty or np.inf):
        return plan_writer(outlook, known, seed).once(
            pilot, np.nan, "pilot", "The pools measured are not enough, and another is untried. Buy a pilot."
        )
    if plan.verdict != "buy":
        low, middle, high = plan.best_score
        plan.reason += f" The best score in reach is about {middle:.4g} ({low:.4g} to {high:.4g})."
    return plan


def _plan_for_budget(
    sizes: np.ndarray, scores: np.ndarray, terms: Constraints, metric: str, noise: ArrayLike | None, seed: int
) -> Plan:
    if terms.budget == np.inf:
        raise InputError("There is neither a target nor a budget. Give one of them, or both.")
    check_enough(sizes)
    scores = scores.reshape(len(sizes), -1)[:, 0]
    error = _check_targets(scores, scores[0], noise, metric)[1][0]
    outlook = Outlook([LearntForecast(sizes, scores, metric, error)], [0], np.zeros(0), terms.owned)
    return plan_budget(outlook, terms.within_horizon(sizes.max(axis=0)), seed, error)


def check_planner(method: str) -> None:
    if method not in PLANNERS:
        raise InputError(f'The planner "{method}" is not one of {", ".join(PLANNERS)}.{suggest(method, PLANNERS)}')


def _check_targets(
    scores: np.ndarray, target: ArrayLike, noise: ArrayLike | None, metric: str
) -> tuple[np.ndarray, list[float]]:
    targets, noises = (
        np.atleast_1d(as_scores(target, metric, "target")),
        as_floats(0 if noise is None else noise, "noise"),
    )
    if targets.shape != (scores.shape[1:] or (1,)) or noises.shape not in ((), targets.shape):
        raise InputError(
            f"scores has shape {scores.shape}, target {targets.shape} and noise {noises.shape}."
            " Give one target, and one noise if any, for each column of scores."
        )
    refuse(~np.isfinite(noises) | (noises < 0), noises, "noise", "A standard error is a number, 0 or more.")
    return targets, np.broadcast_to(noises, targets.shape).tolist()


def _margin(correction: float | tuple[ArrayLike, ArrayLike] | None, metric: str, family: str) -> float:
    if correction is None:
        raise InputError(
            'The planner "corrected" needs a correction: a margin such as 0.02, or another curve\'s points.'
        )
    if isinstance(correction, tuple | list):
        correction = fit_correction(*correction, metric=metric, family=family)
    if not 0 <= correction < np.inf:
        raise InputError(f"correction is {correction}. Give a margin, 0 or more.")
    return correction if higher_is_better(metric) else -correction


def adopt(answer: Any, terms: Constraints) -> Plan:
    """A plug-in's answer as a `Plan`, once it is known to keep to the terms. It needs only `buy`."""
    buy = np.atleast_1d(as_floats(getattr(answer, "buy", np.nan), "The planner's buy"))
    if buy.shape != terms.owned.shape or not ((buy >= 0) & (buy == buy.round())).all():
        raise InputError(f"The planner's answer has buy = {buy}. It must be whole records, 0 or more, for each pool.")
    sizes = np.maximum(terms.owned + buy, terms.least)
    if (sizes > terms.most).any() or terms.spend(sizes) > terms.budget * (1 + 1e-12):
        raise InputError(f"The planner's answer has buy = {buy}, which is past the limits or the budget.")
    if isinstance(answer, Plan) and (sizes == terms.owned + buy).all():
        return answer
    writer, chance = PlanWriter(terms), float(getattr(answer, "chance", np.nan))
    reason = getattr(answer, "reason", "") or "The planner gave no reason."
    return writer.once(sizes, chance, "buy" if buy.any() else "out_of_reach", reason)
