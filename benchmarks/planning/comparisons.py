"""Runs planners side by side and sums up their figures."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np

from acquire.benchmarks.compare import Row, run_all, summarise
from acquire.benchmarks.planning.campaigns import Table, campaign
from acquire.benchmarks.planning.protocols import Case, judge, judge_forecasts

FIGURES = {"paper": ("failure", "cost ratio"), "regret": ("regret", "overpromise")}
BANDS = (0, 0.6, 0.8, 0.9, 0.95, 1.0001)


def compare_on_curves(
    cases: Sequence[Case], protocol: str, planners: Sequence[str], correction: float | None, **where: Any
) -> list[Row]:
    """A curve's targets are not independent draws, so each curve's mean counts once in the intervals."""
    results = run_all(judge, [(case, planners, correction) for case in cases], **where)
    settings: dict[str, dict[str, list]] = {}
    for case, result in zip(cases, results, strict=True):
        setting = f"{case.world.suite}, {case.rounds} round{'s' * (case.rounds > 1)}"
        settings.setdefault(setting, {}).setdefault(case.world.name, []).append(result)
    rows = []
    for setting, curves in settings.items():
        means = [
            [
                {name: _mean([result[name] for result in own]) for name in FIGURES[protocol]}
                for own in zip(*runs, strict=True)
            ]
            for runs in curves.values()
        ]
        rows += summarise(setting, planners, means)
    return rows


def compare_forecasts(cases: Sequence[Case], forecasters: Sequence[str], **where: Any) -> list[Row]:
    curves = {(case.world.suite, case.world.name): case for case in cases}
    results = run_all(judge_forecasts, [(case, forecasters) for case in curves.values()], **where)
    suites: dict[str, list] = {}
    for (suite, _), result in zip(curves, results, strict=True):
        suites.setdefault(suite, []).append(result)
    return [row for suite, runs in suites.items() for row in summarise(suite, forecasters, runs)]


def compare_in_campaigns(
    tables: Sequence[Table],
    planners: Sequence[str],
    seeds: range,
    rounds: Sequence[int],
    risks: Sequence[float],
    correction: float | None,
    **where: Any,
) -> tuple[list[Row], list[Row]]:
    """The figures for each setting, and promised against delivered by band of chance."""
    draws, goals = list(product(tables, (1, 2), seeds)), list(product(risks, rounds))
    results = run_all(campaign, [(*draw, planners, goals, correction) for draw in draws], **where)
    rows, bands = [], []
    for (place, (risk, count)), pools in product(enumerate(goals), (1, 2)):
        runs = [
            list(map(_figures, result[place])) for draw, result in zip(draws, results, strict=True) if draw[1] == pools
        ]
        rows += summarise(
            f"risk {risk:g}, {count} round{'s' * (count > 1)}, {pools} pool{'s' * (pools > 1)}", planners, runs
        )
    for low, high in pairwise(BANDS):
        runs = [[_promise(outcome, low, high) for outcome in outcomes] for result in results for outcomes in result]
        bands += summarise(f"{low:.0%} to {high:.0%}", planners, runs)
    return rows, [row for row in bands if row.runs]


def _figures(outcome: dict[str, Any]) -> dict[str, float]:
    """`missed` and the costs are of the campaigns whose first plan promised the chance asked for."""
    promised, (low, high) = outcome["verdict"] == "buy", outcome["quoted"]
    return {
        "missed": float(not outcome["met"]) if promised else np.nan,
        "declined": float(not outcome["spent"]),
        "piloted": float(outcome["verdict"] == "pilot"),
        "out of reach": float(outcome["least"] == np.inf),
        "cost / least": outcome["spent"] / outcome["least"] if promised and outcome["met"] else np.nan,
        "in quoted range": float(low - 1e-6 <= outcome["spent"] <= high + 1e-6) if promised else np.nan,
    }


def _promise(outcome: dict[str, Any], low: float, high: float) -> dict[str, float]:
    inside = outcome["verdict"] == "buy" and low <= round(outcome["promised"], 3) < high
    return {
        "delivered": float(outcome["met"]) if inside else np.nan,
        "promised": outcome["promised"] if inside else np.nan,
    }


def _mean(values: list[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan
