import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.stats import nbinom

from acquire import InputError
from acquire.benchmarks.sampling.tables import synthetic
from acquire.benchmarks.sampling.worlds import make_world
from acquire.strategies.samplers import cover, estimate
from studies.quote_coverage import trial


@given(seed=st.integers(0, 10**6), scale=st.sampled_from([1, 1e9]), money=st.sampled_from([1e-6, 1, 1e4]))
def test_the_programme_agrees_with_scipy_at_any_scale(seed, scale, money):
    rng = np.random.default_rng(seed)
    costs, needs, shares = rng.uniform(0.2, 2, 6), rng.integers(0, 100, 5), rng.dirichlet(np.ones(5), 6)
    supply = np.append(rng.integers(0, 100, 4), [np.inf, np.inf])
    plain = linprog(costs, -shares.T, -needs, bounds=[(0, most) for most in supply])
    amounts, prices = cover(costs * money, needs * scale, shares, supply * scale)
    assert amounts @ costs / scale == pytest.approx(plain.fun, rel=1e-6)
    assert prices / money == pytest.approx(-plain.ineqlin.marginals, rel=1e-5, abs=1e-6)


def test_the_programme_covers_what_it_can_and_needs_every_share():
    amounts, prices = cover([1, 1], [10, 10], np.eye(2), supply=[4, np.inf])
    assert amounts == pytest.approx([4, 10]) and prices == pytest.approx([np.inf, 1])
    with pytest.raises(InputError, match=r"shares\[1, 0\] is nan"):
        cover([1, 1], [10], [[1], [np.nan]])


def test_one_group_waits_as_the_negative_binomial_says():
    found = estimate(costs=[2], needs=[30], shares=[[0.1]])
    assert found.cost == pytest.approx(600, rel=0.01) and found.prices == pytest.approx([20])
    assert [found.low, found.high] == pytest.approx(2 * (30 + nbinom.ppf([0.05, 0.95], 30, 0.1)), rel=0.05)


def test_a_certain_purchase_has_no_range_and_counts_its_fees():
    found = estimate(costs=[2], needs=[100], shares=[[1]], fees=[5], setup=[7], max_order=[30], budget=1)
    assert (found.low, found.cost, found.high, found.bound) == pytest.approx((227, 227, 227, 200))


def test_prices_show_which_requirement_makes_the_bill():
    found = estimate(costs=[1], needs=[100, 100, 0], shares=[[0.9, 0.01, 0.09]])
    assert found.prices == pytest.approx([0, 100, 0]) and found.spend.sum() == pytest.approx(found.cost)


def test_what_cannot_be_had_is_short():
    found = estimate(costs=[1, 1], needs=[50, 10, 5], shares=[[0.2, 0, 0], [0, 1, 0]], supply=[100, np.inf])
    assert found.short.tolist() == [30, 0, 5] and 100 < found.cost <= 110 and np.isinf(found.prices[0])


def test_repeats_are_foreseen():
    found = estimate(costs=[1], needs=[900], shares=[[1]], population=[1000])
    assert found.cost == pytest.approx(sum(1000 / left for left in range(101, 1001)), rel=0.03)


def test_without_evidence_there_is_only_a_floor():
    found = estimate(costs=[2, 3], needs=[100, 50])
    assert np.isnan(found.cost) and found.high == np.inf and found.low == pytest.approx(300)
    searched = estimate(costs=[2], needs=[100, 50], history=([3000], [[3000, 0]], [0]))
    assert np.isnan(searched.cost) and searched.low > 50_000


def test_evidence_narrows_the_range():
    few, many = (estimate(costs=[1], needs=[1000], history=([n], [[n // 10]], [0])) for n in (100, 100_000))
    assert few.low < many.low < 10_000 < many.high < few.high


def test_an_untried_source_is_in_the_quote_and_its_range():
    known = estimate(costs=[1], needs=[100], shares=[[0.1]])
    found = estimate(costs=[1, 1, 50], needs=[100], shares=[[0.1], [np.nan], [np.nan]])
    assert found.untried.tolist() == [False, True, True] and found.spend[1] > 50 and found.spend[2] < 10
    assert 100 <= found.low < 0.5 * known.low and found.cost < known.cost and found.high < 1.3 * known.high


@pytest.mark.parametrize("total", [False, True])
def test_the_floor_counts_a_query_for_each_record(total):
    """A cheap file has only the first of 48 cells. Each record of the rest takes a query of an unknown vendor."""
    needs, shares = np.full(48, 20), np.array([np.eye(48)[0], np.full(48, np.nan)])
    if total:
        needs, shares = np.append(needs, 960), np.column_stack([shares, [1, 1]])
    found = estimate(costs=[0.01, 0.2], needs=needs, shares=shares, overlapping=total, exclusive=[range(48)])
    assert np.isnan(found.cost) and found.low == pytest.approx(20 * 0.01 + 940 * 0.2)


def test_the_floor_counts_fees_tiers_and_smallest_orders():
    terms = {"fees": [30, 0, 0], "min_order": [1, 500, 1], "tiers": [None, None, [(10, 2)]]}
    assert estimate(costs=[0.1, 0.1, 0], needs=[50], **terms).low == pytest.approx(34, rel=0.002)


def test_what_the_known_sources_lack_is_reported_beside_unknown_ones():
    problem = {"costs": [1, 1], "needs": [50, 50, 50], "shares": [[0.7, 0.2, 0.1], [np.nan] * 3]}
    endless, small = (estimate(**problem, supply=[100, supply]) for supply in (np.inf, 56))
    assert endless.unproven.tolist() == [0, 30, 40] and not endless.short.any() and 150 <= endless.low < endless.high
    assert small.short.tolist() == [0, 6, 8] and small.unproven.tolist() == [0, 24, 32]


@given(seed=st.integers(0, 10**6))
@settings(max_examples=10)
def test_no_purchase_is_under_the_floor(seed):
    rng = np.random.default_rng(seed)
    costs, needs, truth = rng.uniform(0.1, 2, 4), rng.integers(1, 99, 5), rng.dirichlet(np.full(5, 0.3), 4)
    truth[0] = np.eye(5)[0]
    found = estimate(costs=costs, needs=needs, shares=np.where(np.arange(4)[:, None], np.nan, truth))
    assert needs.sum() * costs.min() <= found.low * 1.0001 and found.low <= cover(costs, needs, truth)[0] @ costs


@pytest.mark.parametrize(
    "setting",
    [
        "plain",
        "sold-out",
        "mixed",
        *(pytest.param(each, marks=pytest.mark.slow) for each in ("unknown+learnt", "tiers")),
    ],
)
@pytest.mark.slow
def test_the_range_holds_in_simulation(setting):
    condition = "sold-out" if setting == "sold-out" else "plain"
    worlds = (make_world(synthetic("even", 4, 4, seed), condition=condition, count=200, prices=3) for seed in range(20))
    paid, cost, low, high = np.array([trial(world, setting, repeat) for repeat, world in enumerate(worlds)]).T
    assert ((low <= paid) & (paid <= high)).mean() >= 0.8 and np.mean((high - low) / cost) < 8 * np.std(paid / cost)
    assert np.median(paid / cost) == pytest.approx(1, abs=0.2 if "learnt" in setting or setting == "mixed" else 0.04)


def test_a_claim_widens_the_range_by_what_an_honest_one_may_be_out():
    found = estimate(costs=[1], needs=[3000], shares=[[0.3]], claimed=[1])
    assert 7000 < found.low < 9000 and 11_000 < found.high < 14_000
