"""What a purchase is likely to do for a goal, given that records which do harm can be set aside."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acquire.strategies.forecasters.base import Forecast
from acquire.strategies.metrics import higher_is_better
from acquire.strategies.planners.constants import TRIMMED
from acquire.strategies.planners.constraints import Constraints
from acquire.strategies.planners.pool_forecast import PoolForecast

BAND = (0.05, 0.5, 0.95)
SPLITS = (1 / 32, 1 / 8, 1 / 4, 1 / 2)  # of the money, for the lesser of two pools
RANDOM_SPLITS = 120


@dataclass
class Outlook:
    forecasts: list[Any]  # one for each column that is planned for
    columns: list[int]
    targets: np.ndarray  # empty for the best score
    owned: np.ndarray
    # Subsets that a pool is cut back to, unless more of it is bought. With none, every record is trained on.
    fallbacks: tuple[np.ndarray, ...] = ()

    def subsets(self, xp: Any, sizes: Any) -> Any:
        """What might be trained on once `sizes` are owned: choices x rows x pools."""
        grown, first = sizes > xp.asarray(self.owned * 1.02 + 0.5), self.forecasts[0]
        choices = xp.stack([xp.where(grown, sizes, xp.asarray(row * 1.0)) for row in self.fallbacks] or [sizes])
        # The other forecasts can say nothing of a pool that no run has.
        return choices if isinstance(first, PoolForecast) else choices * xp.asarray(first.sizes.any(axis=0))

    def cdf(self, xp: Any, sizes: Any) -> Any:
        """The chance of all targets, as if they were independent, which errs low where they rise together."""
        subsets = self.subsets(xp, sizes)
        rows = subsets.reshape(-1, sizes.shape[1])
        each = [forecast.cdf(xp, rows, target) for forecast, target in zip(self.forecasts, self.targets, strict=True)]
        return xp.amax(xp.stack(each).prod(0).reshape(len(subsets), -1), 0)

    def only(self, index: int) -> "Outlook":
        chosen = slice(index, index + 1)
        return replace(
            self, forecasts=self.forecasts[chosen], columns=self.columns[chosen], targets=self.targets[chosen]
        )

    def merits(self, sizes: np.ndarray) -> np.ndarray:
        """The first column's score, higher being better: choices x rows x draws."""
        subsets = self.subsets(np, sizes)
        return merits(self.forecasts[0], subsets.reshape(-1, sizes.shape[1])).reshape(*subsets.shape[:2], -1)

    def trained(self, sizes: np.ndarray) -> np.ndarray:
        """The subset that is likely to score best, once `sizes` are owned."""
        return self.subsets(np, sizes[None])[typical(self.merits(sizes[None])).argmax(), 0].astype(np.int64)

    def band(self, sizes: np.ndarray) -> np.ndarray:
        """The 5%, 50% and 95% points of the score, once `sizes` are owned. A measured score has no spread."""
        forecast, row = self.forecasts[0], self.trained(sizes)
        measured = forecast.scores[(forecast.sizes == row).all(axis=1)]
        return np.full(3, measured.mean()) if len(measured) else forecast.quantiles(row[None], BAND)[0]

    def best_purchase(self, terms: Constraints, seed: int) -> np.ndarray:
        """What to own for the best expected score."""
        choices = splits(terms, seed)
        return choices[typical(self.merits(choices)).max(axis=0).argmax()]


def merits(forecast: Forecast, at: np.ndarray) -> np.ndarray:
    """Rows x draws. A forecast that has no joint draws gives its median."""
    scores = forecast.draws(at) if isinstance(forecast, PoolForecast) else forecast.quantiles(at, [0.5])
    return scores if higher_is_better(forecast.metric) else -scores


def typical(draws: np.ndarray) -> np.ndarray:
    """The mean over the last axis, without the extremes: one wild draw should not choose a purchase."""
    count = draws.shape[-1]
    return np.sort(draws)[..., int(TRIMMED * count) : count - int(TRIMMED * count)].mean(axis=-1)


def splits(terms: Constraints, seed: int) -> np.ndarray:
    """Ways to share the budget between the pools on sale, and to spend only a part of it, the cheapest first."""
    on_sale = np.flatnonzero(terms.most > terms.least)
    count, rng = len(on_sale), np.random.default_rng(seed)
    if not count:
        return terms.least[None]
    one = np.eye(count)
    first, second = np.nonzero(1 - one)
    shares = [one, *(share * one[first] + (1 - share) * one[second] for share in SPLITS if count <= 8)]
    if count > 2:
        shares.append(rng.dirichlet(np.full(count, 0.5), RANDOM_SPLITS) * (rng.random((RANDOM_SPLITS, count)) < 0.8))
    weights = np.zeros((sum(map(len, shares)), len(terms.owned)))
    weights[:, on_sale] = np.vstack(shares)
    room, prices = terms.most - terms.least, np.maximum(terms.costs, 1e-300)
    money = min(terms.budget - terms.round_cost - terms.spend(terms.least), room @ prices) - (weights > 0) @ terms.setup
    more = np.zeros_like(weights)
    for _ in on_sale:  # what a pool that is sold out cannot take goes to the others
        weights *= more < room
        left = (money - more @ prices).clip(0)[:, None] * weights / weights.sum(axis=1, keepdims=True).clip(1e-300)
        more = np.minimum(more + np.minimum(left, room * prices * 2) / prices, room)
    more = np.vstack([0 * more[0], more, *(share * more[:count] for share in (1 / 16, 1 / 4, 1 / 2))])
    rows = np.unique(terms.afford(terms.least + np.floor(more + 1e-9)), axis=0)
    return rows[np.argsort(terms.spend(rows), kind="stable")]
