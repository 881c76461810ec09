"""Learn-Optimize-Collect and its baselines, from Mahmood, Lucas, Alvarez, Fidler and Law,
"Optimizing Data Collection for Machine Learning".
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from acquire.strategies.forecasters.bootstrap import BootstrapForecast
from acquire.strategies.forecasters.mixture import mixture_cdf
from acquire.strategies.planners.auto import fixed_schedule
from acquire.strategies.planners.constants import FAIR
from acquire.strategies.planners.constraints import Constraints
from acquire.strategies.planners.optimiser import Optimiser
from acquire.strategies.planners.plan import Schedule

BANDWIDTHS = np.array([0.04, 0.08, 0.2, 0.4, 0.8])  # of the data measured: the paper's 200 to 4,000 at 5,000 records
COMPONENTS = range(4, 11)
NEARLY = 0.95  # a campaign under way that cannot keep to its risk buys this share of a fair chance


def requirements(terms_at: np.ndarray, wanted: np.ndarray, steps: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The cheapest sizes at which each curve meets the target (equation 4); NaN where none does.

    `terms_at` is curves x steps x pools, and `wanted` is what each curve's terms must add up to. Terms are concave,
    so taking the steps with the most gain for their price first is exact.
    """
    curves, _, pools = terms_at.shape
    lengths, gains = np.diff(steps, axis=0), np.diff(terms_at, axis=1).clip(0)
    worth = np.minimum.accumulate(gains / np.maximum(lengths * np.maximum(costs, 1e-12), 1e-300), axis=1)
    order = np.argsort(-worth.reshape(curves, -1), axis=1, kind="stable")
    ranked = np.take_along_axis(gains.reshape(curves, -1), order, axis=1)
    missing = (wanted - terms_at[:, 0].sum(axis=1))[:, None]
    taken = np.empty_like(ranked)
    np.put_along_axis(
        taken, order, (missing - ranked.cumsum(axis=1) + ranked).clip(0, ranked) / np.maximum(ranked, 1e-300), 1
    )
    needs = steps[0] + (taken.reshape(curves, -1, pools) * lengths).sum(axis=1)
    return np.where(ranked.sum(axis=1, keepdims=True) >= missing, needs, np.nan)


def estimate(
    forecasts: list[BootstrapForecast], targets: np.ndarray, terms: Constraints, mean: bool = False
) -> np.ndarray:
    """Each resample's requirement for all the targets; with `mean`, that of the resamples' mean curve."""
    steps, needs = np.geomspace(terms.owned + terms.pad, terms.most + terms.pad, 96) - terms.pad, []
    for forecast, target in zip(forecasts, targets, strict=True):
        terms_at, wanted = forecast.terms(steps), forecast.merit(target) - forecast.offsets
        if mean:
            terms_at, wanted = terms_at.mean(axis=0, keepdims=True), wanted.mean(keepdims=True)
        needs.append(requirements(terms_at, wanted, steps, terms.costs))
    return np.max(needs, axis=0)


@dataclass
class Requirement:
    """The distribution of the data needed, as a Gaussian mixture, given that what is owned is not enough."""

    weights: np.ndarray  # they add up to the share of curves that meet the target at all
    means: np.ndarray  # components x pools
    sds: np.ndarray
    owned: np.ndarray

    def __post_init__(self) -> None:
        self._already = min(float(self._below(np, self.owned[None])[0]), 1 - 1e-9)

    def _below(self, xp: Any, sizes: Any) -> Any:
        weights, means, sds = (xp.asarray(part) for part in (self.weights, self.means, self.sds))
        return mixture_cdf(xp, weights, (sizes[:, None] - means) / sds)

    def cdf(self, xp: Any, sizes: Any) -> Any:
        return ((self._below(xp, sizes) - self._already) / (1 - self._already)).clip(0, 1)


def fit_requirement(needs: np.ndarray, unit: np.ndarray, terms: Constraints, seed: int) -> Requirement:
    """A kernel density for one pool, and for several the Gaussian mixture with the best BIC."""
    found = needs[~np.isnan(needs).any(axis=1)] / unit
    weights, means, sds = np.ones(len(found)), found, np.full_like(found, BANDWIDTHS[0])
    if len(unit) == 1 and len(found) > 1:
        sds[:] = _bandwidth(found[:, 0])
    elif len(found) > COMPONENTS[-1]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        options = {"covariance_type": "diag", "reg_covar": BANDWIDTHS[0] ** 2, "init_params": "k-means++", "tol": 1e-2}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # estimates often coincide
            fits = [GaussianMixture(count, random_state=seed % 2**32, **options).fit(found) for count in COMPONENTS]
        best = min(fits, key=lambda fit: fit.bic(found))
        weights, means, sds = best.weights_ * len(found), best.means_, np.sqrt(best.covariances_)
    # A pool that cannot be bought holds no plan back.
    means = np.where(terms.most > terms.owned, means, -1e3)
    return Requirement(weights / len(needs), means * unit, sds * unit, terms.owned)


def _bandwidth(values: np.ndarray) -> float:
    """The one under which each estimate is likeliest, given the others."""
    gaps = ((values - values[:, None]) ** 2).astype(np.float32)
    np.fill_diagonal(gaps, np.inf)
    nearest = gaps.min(axis=1)
    beyond = gaps - nearest[:, None]
    likelihoods = [
        (np.log(np.exp(-np.minimum(beyond / (2 * width**2), 50)).sum(axis=1) / width) - nearest / (2 * width**2)).sum()
        for width in BANDWIDTHS.tolist()
    ]
    return float(BANDWIDTHS[np.argmax(likelihoods)])


def plan_loc(optimiser: Optimiser) -> Schedule | None:
    """With a penalty, equation 7. With a risk, the same with a last chance of 1 - risk: in one round, Theorem 3."""
    terms = optimiser.terms
    if terms.risk is None:
        schedule = optimiser.solve(terms.penalty or 0)
    else:
        need, best = 1 - terms.risk, optimiser.chances.max()
        schedule = optimiser.solve(need=NEARLY * best if terms.committed and FAIR <= best < need else need)
    return fixed_schedule(schedule, optimiser.cdf(np, schedule), terms) if len(schedule) else None


def plan_estimate(needs: np.ndarray, terms: Constraints) -> Schedule | None:
    """Buy the one estimate of the requirement (Algorithm 1). It comes with no chance."""
    if np.isnan(needs).any():
        return None
    sizes = np.ceil(needs - 1e-6).clip(terms.least, terms.most)
    if (sizes == terms.owned).all():  # the fit says that the target is met, and the measurement that it is not
        sizes = np.ceil(1.01 * (terms.owned + terms.pad)).clip(terms.least, terms.most)[None]
    if (sizes == terms.owned).all() or terms.spend(sizes)[0] + terms.round_cost > terms.budget:
        return None
    return fixed_schedule(sizes, np.full(1, np.nan), terms)
