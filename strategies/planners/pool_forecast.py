"""The score of a mix of pools, from what each pool's records seem to be worth beside the user's own.

A campaign must choose between pools from pilots of a few dozen records, where the runs alone say little. It knows two
more things: which records the user brought, and the prices. So the error is modelled as

    error = curve(effective records) + harm * (share of wrong labels) ** power

Wrong labels also dilute the effective records, a pool may lack part of the task (it *has a gap*), or hold a part that
the others lack (it *is needed*). The user's records and the dearest pool's are probably right, and cheap ones may not
be. Each draw from the posterior is the best fit to perturbed priors and scores (randomised maximum likelihood). A
Gaussian process takes up what this form misses, and the luck that subsets share through their common records.
All of it is in *skill*, -log(error).
"""

from typing import Any

import numpy as np

from acquire.strategies.forecasters.base import Forecast
from acquire.strategies.forecasters.mixture import mixture_cdf, mixture_quantiles
from acquire.strategies.forecasters.points import LEAST_POINTS
from acquire.strategies.metrics import higher_is_better, to_error

DRAWS = 48
# Priors, as a mean and a deviation. Shares are in log odds.
BEND = (0.05, 0.11)  # how fast the curve's slope decays, for each e-fold of the data
HARM = (-0.3, 1.3)  # the log of what wholly wrong labels add to the error, over the least error measured
POWER = (0.0, 0.3)  # its log
DILUTION = (0.6, 0.5)  # the log of d, where a share w of wrong labels leaves (1 - w) ** d of the records
WRONG_IF_DEAREST, WRONG_IF_CHEAP = -4.5, -1.1
GAP_IF_DEAREST, GAP_IF_CHEAP = -4.5, -3.0
SEEN_GAP = 0.8  # the deviation around a gap that a sample shows
# The Gaussian process, in units of the curve's slope.
MISFIT, LUCK = 0.35, 4.0
DRIFT = 0.3  # further doubt, for each e-fold past the most data measured
SIZE_SCALE, SHARE_SCALE = 1.5, 0.7
FRESH_NOISE = 0.6  # the part of a score's standard error that is new in each run


class PoolForecast(Forecast):
    """`given` is how many of each pool's first records the user brought. It can forecast pools not yet measured."""

    def __init__(
        self,
        sizes: np.ndarray,
        scores: np.ndarray,
        metric: str,
        noise: float,
        given: np.ndarray,
        costs: np.ndarray,
        seed: int = 0,
        wrong_labels: np.ndarray | float = np.nan,
        lacking: np.ndarray | float = 0.0,
    ) -> None:
        super().__init__(sizes, scores, metric)
        errors, totals = to_error(scores, metric), sizes.sum(axis=1)
        self._given = given
        self._cushion = 5e-4 + noise / 2 if higher_is_better(metric) else 1e-4 * errors.max() + 1e-12
        skills = -np.log(errors + self._cushion)
        self._level, self._slope = float(skills.max()), _usual_slope(sizes, skills, given)
        self._unit = float(np.sqrt(totals.max() * max(given.sum(), totals.max() / 8)))
        self._fresh = FRESH_NOISE * max(noise * float(np.exp(self._level)), 0.003)
        self._means, self._deviations = self._priors(*np.broadcast_arrays(costs, wrong_labels, lacking))

        covariance = self._covariance(np, sizes, sizes) + np.diag(self._own_variance(sizes))
        root, centre = np.linalg.cholesky(covariance), np.zeros((1, len(self._means)))
        best, misfit = self._fit(centre, centre, skills[None], np.linalg.inv(root), steps=12)
        self._scatter = float(
            np.sqrt((misfit[0] + 6) / (max(len(skills) - 3, 0) + 6))
        )  # 1 until the runs say otherwise
        root, rng = self._scatter * root, np.random.default_rng(seed)
        centres, luck = (_paired(rng, count) for count in (len(self._means), len(skills)))
        start = best + centres / 2 * (np.arange(len(self._means)) > 1)
        self._draws, _ = self._fit(start, centres, skills + luck @ root.T, np.linalg.inv(root), steps=6)
        self._precision = np.linalg.inv(covariance)
        self._residuals = (skills - self._curves(np, self._draws, sizes)) @ self._precision

    def cdf(self, xp: Any, at: Any, target: float) -> Any:
        """The chance of meeting the target at each row of `at`. With torch as `xp` it has gradients."""
        means, deviations = self._mixture(xp, at)
        wanted = -float(np.log(to_error(np.array(target), self.metric) + self._cushion))
        return mixture_cdf(xp, 1 / DRAWS, ((means - wanted) / deviations)[..., None]).clip(0, 1)

    def draws(self, at: np.ndarray) -> np.ndarray:
        """Rows x draws: each column is one way that the scores may be at all of these sizes."""
        return self._to_score(self._mixture(np, at)[0])

    def _chance(self, at: np.ndarray, target: float) -> np.ndarray:
        return self.cdf(np, at, target)

    def _quantiles(self, at: np.ndarray, levels: np.ndarray) -> np.ndarray:
        means, deviations = self._mixture(np, at)
        weights, rising = np.full_like(means, 1 / DRAWS), levels if higher_is_better(self.metric) else 1 - levels
        return self._to_score(mixture_quantiles(weights, means, np.broadcast_to(deviations, means.shape), rising))

    def _to_score(self, skills: np.ndarray) -> np.ndarray:
        return to_error(np.exp(-skills.clip(-300, 300)) - self._cushion, self.metric)

    def _priors(
        self, costs: np.ndarray, wrong_labels: np.ndarray, lacking: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """In the order that `_curves` reads. Where the user brought several pools, they may be unlike in any way."""
        brought, every = self._given > 0, np.ones(len(costs))
        cheapness = 1 - np.maximum(costs, 1e-9) / max(costs.max(), 1e-9)
        is_split = brought.sum() > 1
        gaps = np.where(brought, -2 if is_split else -6, GAP_IF_DEAREST + (GAP_IF_CHEAP - GAP_IF_DEAREST) * cheapness)
        seen = lacking.clip(0.01, 0.99)
        gaps, gap_doubt = np.where(lacking > 0, np.log(seen / (1 - seen)), gaps), np.where(lacking > 0, SEEN_GAP, 2)
        is_checked, checked = ~np.isnan(wrong_labels), wrong_labels.clip(0.01, 0.9)
        by_price = WRONG_IF_DEAREST + (WRONG_IF_CHEAP - WRONG_IF_DEAREST) * cheapness
        priors: list[tuple[Any, Any]] = [
            (self._level, 1),
            (np.log(self._slope), 0.6),
            *(BEND, HARM, POWER, DILUTION),
            (-5.5 * every[brought], 2 if is_split else 1),
            (
                np.where(is_checked, np.log(checked / (1 - checked)), by_price),
                np.where(is_checked, 1.3 - checked**0.25, 1.6),
            ),
            (0 * every, 0.7 if is_split else 0.2),
            (gaps, gap_doubt),
            ((-3 if is_split else -5) * every, 1.5),
        ]
        return np.hstack([mean for mean, _ in priors]), np.hstack([np.full(np.size(m), sd) for m, sd in priors])

    def _curves(self, xp: Any, draws: Any, at: Any) -> Any:
        """The skill at each row of `at`, for each row of `draws`, which are in deviations from the priors' means."""
        values, pools = draws * xp.asarray(self._deviations) + xp.asarray(self._means), len(self._given)
        level, log_slope, bend, log_harm, log_power, log_dilution = (values[..., [index]] for index in range(6))
        wrong_shares = 1 / (1 + xp.exp(-values[..., 6 : -3 * pools]))  # of each pool's given and bought records
        worths = xp.exp(values[..., -3 * pools : -2 * pools])
        gaps_and_needs = 1.5 / (1 + xp.exp(-values[..., -2 * pools :]))

        total, given = at.sum(1, keepdims=True).clip(min=1), xp.minimum(at, xp.asarray(self._given))
        parts = xp.concatenate([given[:, np.flatnonzero(self._given)], at - given], 1) / total
        wrong, shares = _dot(wrong_shares, parts) + 1e-9, at / total
        balance = _dot(gaps_and_needs, xp.log(xp.concatenate([1.02 - shares, 0.02 + shares], 1)))
        effective = _dot(worths, at) * xp.exp(xp.exp(log_dilution) * xp.log(1.001 - wrong) + balance)
        size = xp.log((effective + 8) / self._unit)
        near = size.clip(min=-1.5)  # far below the sizes that matter, the curve goes straight
        gain = near * (1e-9 - xp.expm1(-bend * near)) / (1e-9 + bend * near) + (size - near) * xp.exp(1.5 * bend)
        harm = xp.exp(log_harm - self._level + xp.exp(log_power) * xp.log(wrong))
        return -xp.log(xp.exp(-(level + xp.exp(log_slope) * gain).clip(-50, 50)) + harm)

    def _fit(
        self, draws: np.ndarray, centres: np.ndarray, skills: np.ndarray, whiten: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gauss-Newton with a line search, for all draws at once. The second result is each one's misfit."""
        count = draws.shape[1]
        nudges = np.vstack([np.zeros(count), 1e-4 * np.eye(count)])
        for _ in range(steps):
            said = self._curves(np, draws[:, None] + nudges, self.sizes)
            slopes, misses = _dot((said[:, 1:] - said[:, :1]) / 1e-4, whiten), (skills - said[:, 0]) @ whiten.T
            pull = slopes @ misses[..., None] + (centres - draws)[..., None]
            step = np.linalg.solve(slopes @ slopes.swapaxes(1, 2) + np.eye(count), pull)[..., 0]
            step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / 1.5, 1)
            tried = draws + np.array([0, 0.1, 0.4, 1])[:, None, None] * step
            misfits = (_dot(self._curves(np, tried, self.sizes) - skills, whiten) ** 2).sum(-1)
            misfits += ((tried - centres) ** 2).sum(-1)
            draws = tried[misfits.argmin(axis=0), np.arange(len(draws))]
        return draws, misfits.min(axis=0)

    def _covariance(self, xp: Any, at: Any, others: Any) -> Any:
        total, other_total = at.sum(1).clip(min=1)[:, None], others.sum(1).clip(min=1)
        shares, other_shares = at / total, others / other_total[:, None]
        apart = ((shares**2).sum(1)[:, None] + (other_shares**2).sum(1) - 2 * shares @ other_shares.T) / SHARE_SCALE**2
        apart = apart + (xp.log(total / other_total) / SIZE_SCALE) ** 2
        common = xp.minimum(at[:, None], others[None]).sum(2) / total / other_total
        return self._slope**2 * (MISFIT**2 * xp.exp(-apart / 2) + LUCK**2 * common)

    def _own_variance(self, at: Any) -> Any:
        return self._fresh**2 + self._slope**2 / at.sum(1).clip(min=1)

    def _mixture(self, xp: Any, at: Any) -> tuple[Any, Any]:
        """Rows x draws of mean skills, and each row's deviation around them."""
        between = self._covariance(xp, at, xp.asarray(self.sizes))
        means = self._curves(xp, xp.asarray(self._draws), at) + xp.asarray(self._residuals) @ between.T
        variance = self._slope**2 * (MISFIT**2 + LUCK**2 / at.sum(1).clip(min=1))
        variance = (variance - ((between @ xp.asarray(self._precision)) * between).sum(1)).clip(min=0)
        drift = DRIFT * self._slope * xp.log((at.sum(1) / self.sizes.sum(1).max()).clip(min=1))
        return means.T, (self._scatter**2 * (variance + self._own_variance(at)) + drift**2)[:, None] ** 0.5


def _usual_slope(sizes: np.ndarray, skills: np.ndarray, given: np.ndarray) -> float:
    """The gain in skill for an e-fold of the data: of the user's own records, if they were measured alone."""
    totals, is_given = sizes.sum(axis=1), (sizes <= given).all(axis=1)
    runs = is_given | (len(np.unique(totals[is_given])) < LEAST_POINTS)
    logs, weights = np.log(totals[runs]), totals[runs] ** 0.5 / (totals[runs] ** 0.5).sum()
    logs -= weights @ logs
    return max(abs(float(weights @ (logs * skills[runs]) / (weights @ logs**2 + 1e-3))), 0.04)


def _paired(rng: np.random.Generator, count: int) -> np.ndarray:
    """Standard normal draws with a mean of exactly 0."""
    half = rng.standard_normal((DRAWS // 2, count))
    return np.vstack([half, -half])


def _dot(stacked: Any, rows: Any) -> Any:
    """`stacked @ rows.T` as one product, which is several times faster than a product for each layer."""
    return (stacked.reshape(-1, stacked.shape[-1]) @ rows.T).reshape(*stacked.shape[:-1], -1)
