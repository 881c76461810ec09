"""The optimiser and the look ahead against answers that are known by other means."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import differential_evolution
from scipy.stats import norm

from acquire.strategies.planners.constants import PERSISTENCE
from acquire.strategies.planners.constraints import check_constraints
from acquire.strategies.planners.loc import Requirement, requirements
from acquire.strategies.planners.lookahead import Lookahead
from acquire.strategies.planners.optimiser import Optimiser

MEAN, SD = 50_000, 4000


def terms(owned=(10_000,), costs=(1,), **others):
    owned = np.array(owned, dtype=float)
    nothing = dict.fromkeys(["floors", "setup", "budget", "penalty", "risk"])
    given = nothing | {"limits": 20 * owned, "round_cost": 0, "rounds": 1, "committed": False} | others
    return check_constraints(owned, owned=owned, costs=costs, **given)


def gaussian(terms):
    return Optimiser(
        Requirement(np.ones(1), np.array([[MEAN * 1.0]]), np.array([[SD * 1.0]]), terms.owned).cdf, terms, 0
    )


@pytest.mark.parametrize("penalty", [1e5, 1e6, 1e8])
def test_one_round_matches_the_gaussian_closed_form(penalty):
    """Corollary 6 of the paper."""
    best = MEAN + SD * np.sqrt(2 * np.log(penalty / (SD * np.sqrt(2 * np.pi))))
    assert gaussian(terms()).solve(penalty).item() == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("penalty", [0.9 * SD * np.sqrt(2 * np.pi), 40_000])
def test_a_small_penalty_buys_nothing(penalty):
    """Proposition 5, and the first case of Corollary 6."""
    assert not len(gaussian(terms()).solve(penalty))


@pytest.mark.parametrize("risk", [0.5, 0.1, 0.001])
def test_one_round_at_a_risk_buys_the_quantile(risk):
    """Theorem 3."""
    quantile = norm.ppf(1 - risk, MEAN, SD)
    assert quantile <= gaussian(terms()).solve(need=1 - risk).item() <= 1.003 * quantile


def test_several_rounds_and_pools_match_a_global_search():
    given = terms(owned=[1000, 1000], costs=[1, 0.3], rounds=2)
    means, sds = np.array([[3000.0, 2000], [9000, 12_000]]), np.array([[500.0, 600], [1500, 1000]])
    cdf = Requirement(np.array([0.7, 0.3]), means, sds, given.owned).cdf

    def objective(buys):
        first, second = np.reshape(buys, (2, 2))
        missing = 1 - cdf(np, given.owned + np.stack([first, first + second]))
        return first @ given.costs + missing[0] * second @ given.costs + 1e5 * missing[1]

    best = differential_evolution(objective, [(0, 15_000)] * 4, seed=0).fun
    assert objective(np.diff(Optimiser(cdf, given, 0).solve(1e5), axis=0, prepend=[given.owned])) <= 1.005 * best


def test_the_requirement_equates_the_gain_for_the_price_across_pools():
    steps = np.geomspace([1, 1], [1e4, 1e4], 400)
    gains = np.stack([np.sqrt(steps)] * 2)
    needs = requirements(gains, np.array([50, 1e6]), steps, np.array([1, 4]))
    assert needs[0] == pytest.approx([1600, 100], rel=0.03)
    assert np.isnan(needs[1]).all()


def test_the_look_ahead_gives_the_odds_that_its_model_gives_in_simulation():
    given = terms(owned=[1000], rounds=2, penalty=1)
    path, chances = np.array([[1000.0], [2000], [8000]]), np.array([0, 0.5, 0.8])
    schedule = Lookahead(path, chances, given).schedule(penalty=1e8)
    link = (1 / 3) ** PERSISTENCE
    luck = np.random.default_rng(0).multivariate_normal([0, 0], [[1, link], [link, 1]], 200_000)
    met = np.maximum.accumulate(luck < norm.ppf(chances[1:]), axis=1).mean(axis=0)
    assert schedule.chances == pytest.approx(met, abs=0.005)
    assert schedule.odds.sum() == pytest.approx(1)
    assert schedule.totals @ schedule.odds == pytest.approx(1000 + 0.5 * 6000, rel=0.01)


def test_the_look_ahead_stops_after_a_wide_miss():
    given = terms(owned=[1000], rounds=2, penalty=1)
    path, chances = np.array([[1000.0], [2000], [8000]]), np.array([0, 0.2, 0.5])
    schedule = Lookahead(path, chances, given).schedule(penalty=15_000)
    assert schedule.odds[schedule.totals == 1000].sum() > 0.2 + 0.2
    assert 0.2 < schedule.chances[-1] < 0.5
    assert not len(Lookahead(path, chances, replace(given, rounds=1)).schedule(penalty=4000).sizes)
