"""The report's two pictures of a score campaign: the score against records, and against money."""

import base64
from typing import Any

import numpy as np

from acquire.core.money import sign
from acquire.curves.plot import Chart, Series, svg
from acquire.curves.points import Point, forecast_points
from acquire.engine.scoring.scorer import Scorer
from acquire.engine.scoring.scores import Scores
from acquire.records.open_ledger import OpenLedger
from acquire.strategies.forecasters import fit_forecast
from acquire.strategies.forecasters.points import LEAST_POINTS
from acquire.strategies.planners import Situation, score_by_budget


def score_charts(opened: OpenLedger, status: dict[str, Any], purchases: list[dict[str, Any]]) -> dict[str, Chart]:
    scorer = Scorer(opened).current()
    points = {sizes: scores[0] for sizes, scores in scorer.points().items() if scores}
    if not points:
        return {}
    used = np.array([(status.get("used") or {}).get(pool, 0) for pool in scorer.pools])
    used = used if used.any() else np.array(max(points, key=sum))
    curve = _against_records(points, used, purchases, scorer.targets.metric)
    money = _against_money(points, scorer, status, purchases)
    name, target, currency = status.get("metric", ""), status.get("target"), sign(opened.spec.currency)
    return {
        "records": Chart([curve], "Training records" + ", all pools" * (len(used) > 1), name, target),
        "money": Chart([money], "Spent in all", name, target, currency),
    }


def as_data_url(chart: Chart) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg(chart).encode()).decode()}"


def _point(size: float, score: float, band: Any) -> Point:
    return Point(size, score, *(band if band and band[0] is not None else (np.nan, np.nan)))


def _against_records(points: dict[Any, Any], used: np.ndarray, purchases: list[dict[str, Any]], metric: str) -> Series:
    """The curve is of today's mix of pools. Subsets of another mix are shown beside it."""
    on_curve, other, forecast = list[Point](), list[Point](), []
    for sizes, score in sorted(points.items(), key=lambda item: sum(item[0])):
        is_same_mix = np.abs(np.array(sizes) / sum(sizes) - used / used.sum()).max() < 0.05
        (on_curve if is_same_mix else other).append(_point(sum(sizes), score["value"], (score["low"], score["high"])))
    if len(points) >= LEAST_POINTS:
        values, noise = [score["value"] for score in points.values()], points[max(points, key=sum)]["error"]
        fitted = fit_forecast(list(points), values, metric=metric, noise=noise)
        forecast = forecast_points(fitted, np.outer(np.geomspace(1, 4, 20), used).round())
    earlier = [
        Point(sum(pool["have"] + pool["buy"] for pool in quote["pools"]), quote["forecast"][1], *quote["forecast"][::2])
        for quote in (purchase["quote"] for purchase in purchases)
        if quote.get("forecast")
    ]
    return Series(on_curve, forecast, earlier, other)


def _against_money(
    points: dict[Any, Any], scorer: Scores, status: dict[str, Any], purchases: list[dict[str, Any]]
) -> Series:
    """What each round started from, and what more money would buy at the last run's prices."""
    spent, forecast = float(status["spent"]), []
    quotes = [(each["spent_before"], each["quote"]) for each in purchases] + [(spent, status)]
    measured = {
        at: _point(at, found["score"], found.get("score_interval"))
        for at, found in quotes
        if found.get("score") is not None
    }
    if on_sale := status.get("on_sale"):
        data, offers = scorer.data(), [on_sale.get(pool, {"price": 0, "records": 0}) for pool in scorer.pools]
        situation = Situation(
            sizes=list(points),
            scores=[score["value"] for score in points.values()],
            errors=[score["error"] or 0 for score in points.values()],
            metric=scorer.targets.metric,
            owned=data.sizes,
            given=data.given,
            costs=[offer["price"] for offer in offers],
            limits=data.sizes + [np.inf if offer["records"] is None else offer["records"] for offer in offers],
            budget=max(float(status["budget"]) - spent, spent),
        )
        forecast = [Point(spent + each.budget, *each.score[[1, 0, 2]].tolist()) for each in score_by_budget(situation)]
    return Series(list(measured.values()), forecast)
