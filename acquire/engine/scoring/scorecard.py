"""What each source is worth: its wrong labels, what its records have added to the score, and what more would add."""

from typing import Any

import numpy as np

from acquire.engine.scoring.pool_prices import PoolPrices
from acquire.engine.scoring.scores import Scores
from acquire.strategies.forecasters.points import LEAST_POINTS, count_distinct
from acquire.strategies.metrics import higher_is_better
from acquire.strategies.planners import Situation
from acquire.strategies.planners.pool_forecast import PoolForecast

NEXT_SPEND = 100  # in the campaign's currency
SURE = 0.9  # that one source would add more than any other


def scorecard(
    sources: list[str],
    scores: Scores,
    situation: Situation,
    used: np.ndarray | None,
    prices: PoolPrices,
    column: int,
) -> dict[str, Any]:
    """For `status` and `plan`. Changes are in the score `column`, and come from a forecast fitted to all the runs."""
    s, data, gains = situation, scores.data(), dict[str, np.ndarray]()
    cards = {name: _label_card(name, scores) for name in dict.fromkeys([*sources, *data.by_source])}
    if used is not None and count_distinct(s.sizes) >= LEAST_POINTS:
        noise = s.errors[s.run_of(used), column]
        forecast = PoolForecast(s.sizes, s.scores[:, column], s.metric, noise, s.given, s.costs, s.seed, s.wrong_labels)
        sign = 1 if higher_is_better(s.metric) else -1
        is_group = np.arange(len(used)) >= len(used) - len(data.layout.groups)
        for name, card in cards.items():
            is_its = data.is_from(name)
            its = np.array([is_its[rows[:size]].sum() for rows, size in zip(data.members, used, strict=True)])
            card["used"], offer = int(its.sum()), prices.offers.get(name)
            if its.any() and (used - its).any():
                card |= _change("score_added", np.subtract(*forecast.draws(np.array([used, used - its], float))))
            if offer and offer.mix.any():
                card["next_100_records"] = count = int(min(NEXT_SPEND / max(offer.price, 1e-6), offer.records))
                after = np.where(offer.mix > 0, s.owned + count * offer.mix, used)
                without_surplus = np.where(is_group, after, used) if is_group.any() else after
                now, *ways = forecast.draws(np.array([used, after, without_surplus], float))
                gain = max((way - now for way in ways), key=lambda each: sign * np.median(each))
                card |= _change("next_100", gain)
                gains |= {name: sign * gain} if is_its.any() else {}
    return {"scorecard": cards, "best_source": _best(gains)}


def _label_card(name: str, scores: Scores) -> dict[str, Any]:
    found = scores.labels.of(name)
    return {
        "label_errors": found.share,
        "label_errors_interval": [found.low, found.high],
        "label_quality": found.quality.value,
        "label_note": found.reason,
        "labels_checked": len(found.doubt),
        "set_aside": name in scores.layout.junk,
        "score_added": None,
        "next_100": None,
    }


def _change(key: str, draws: np.ndarray) -> dict[str, Any]:
    low, middle, high = np.quantile(draws, [0.05, 0.5, 0.95]).tolist()
    return {key: middle, f"{key}_interval": [low, high]}


def _best(gains: dict[str, np.ndarray]) -> dict[str, Any] | None:
    """Of the sources that have been tried, the one whose next $100 would add most, and those that may be as good."""
    if len(gains) < 2:
        return None
    best = max(gains, key=lambda name: np.median(gains[name]))
    close = [name for name, gain in gains.items() if name != best and np.mean(gains[best] > gain) < SURE]
    return {"source": best, "cannot_tell_from": close}
