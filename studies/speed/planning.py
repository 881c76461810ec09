"""How long one plan takes, beside the paper's recipe written plainly."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy.optimize import least_squares, minimize
from sklearn.mixture import GaussianMixture

from acquire.core.terminal import table
from acquire.strategies.forecasters import fit_forecast
from acquire.strategies.planners import design, plan_purchase

RATES = (0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 50, 100, 500)
STEPS = 200  # for each optimiser and rate; the paper gives no number


def plain_recipe(sizes: np.ndarray, scores: np.ndarray, **terms: Any) -> np.ndarray:
    """500 `least_squares` fits, a search over 4 to 10 Gaussians, then momentum and Adam at each learning rate."""
    owned, costs, pools, rng = terms["owned"], terms["costs"], sizes.shape[1], np.random.default_rng(0)
    bounds = np.repeat([[-10, 0, 0], [10, 100, 0.999]], [1, pools, pools], axis=1)

    def curve(theta: np.ndarray, at: np.ndarray) -> np.ndarray:
        return theta[0] + (theta[1 : 1 + pools] * at ** theta[1 + pools :]).sum(axis=-1)

    def requirement(rows: np.ndarray) -> np.ndarray:
        start, wanted = np.repeat([0, 1, 0], [1, pools, pools]), 100 * terms["target"]
        theta = least_squares(lambda theta: curve(theta, sizes[rows]) - 100 * scores[rows], start, bounds=bounds).x
        enough = {"type": "ineq", "fun": lambda growth: curve(theta, growth * owned) - wanted}
        return (
            owned
            * minimize(lambda growth: growth @ costs, np.ones(pools), bounds=[(1, 100)] * pools, constraints=enough).x
        )

    needs = np.array([requirement(rng.integers(len(sizes), size=len(sizes))) for _ in range(500)])
    fits = [GaussianMixture(count, covariance_type="diag", random_state=0).fit(needs) for count in range(4, 11)]
    mixture = min(fits, key=lambda fit: fit.bic(needs))
    weights, means, variances = map(torch.tensor, (mixture.weights_, mixture.means_, mixture.covariances_))

    def objective(buys: torch.Tensor) -> torch.Tensor:
        have = torch.tensor(owned) + buys.cumsum(0)
        missing = 1 - torch.special.ndtr((have[:, None] - means) / variances.sqrt()).prod(-1) @ weights
        prices = buys @ torch.tensor(costs)
        return prices[0] + prices[1:] @ missing[:-1] + terms["penalty"] * missing[-1]

    found = []
    optimiser: Any
    for optimiser, rate in product((partial(torch.optim.SGD, momentum=0.9), torch.optim.Adam), RATES):
        buys = torch.tensor(
            (needs.mean(axis=0) - owned) / np.arange(1, terms["rounds"] + 1)[:, None], requires_grad=True
        )
        descent = optimiser([buys], lr=rate)
        for _ in range(STEPS):
            descent.zero_grad()
            objective(buys).backward()
            descent.step()
            buys.data.clamp_(min=0)
        found.append(buys.detach())
    return min(found, key=lambda buys: objective(buys).item())[0].numpy()


def problem(pools: int, method: str, repeats: int = 1) -> dict[str, Any]:
    owned = np.full(pools, 5000)
    sizes = np.repeat(design(owned, method=method), repeats, axis=0)
    scores = 0.95 - 3.5 * (sizes @ (1 / np.arange(1, pools + 1))) ** -0.3
    noisy = scores + np.random.default_rng(0).normal(0, 0.002, len(scores))
    terms = {"owned": owned, "costs": np.ones(pools), "limits": 100 * owned, "penalty": 1e7, "rounds": 3}
    return {"sizes": sizes, "scores": noisy, "target": scores.max() + 0.05, **terms}


def seconds(work: Callable[[], object], times: int = 5) -> float:
    """The least processor time of a few runs, so that imports are left out."""
    spent = []
    for _ in range(times):
        started = time.process_time()
        work()
        spent.append(time.process_time() - started)
    return min(spent)


def main() -> None:
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much of torch
    rows = []
    for pools, repeats in ((1, 1), (2, 1), (1, 100), (8, 1), (32, 1)):
        plain = np.nan
        if pools <= 2 and repeats == 1:
            with warnings.catch_warnings(action="ignore"):
                plain = seconds(partial(plain_recipe, **problem(pools, "loc")), times=1)
        loc, auto = (
            seconds(partial(plan_purchase, **problem(pools, name, repeats), method=name), 3) for name in ("loc", "auto")
        )
        points = problem(pools, "auto", repeats)
        forecast = seconds(partial(fit_forecast, points["sizes"], points["scores"]))
        times = [f"{1e3 * value:,.1f}" if value > 0 else "" for value in (plain, loc, auto, forecast)]
        rows.append(
            [
                pools,
                len(points["sizes"]),
                *times,
                *(f"{plain / each:.0f}x" if plain > 0 else "" for each in (loc, auto)),
            ]
        )
    print("Milliseconds of processor time for a three-round plan, after imports")
    print(
        table(["pools", "points", "plain recipe", "loc", "auto", "auto's fit", "loc gains", "auto gains"], rows, left=0)
    )


if __name__ == "__main__":
    main()
