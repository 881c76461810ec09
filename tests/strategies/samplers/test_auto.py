import numpy as np
import pytest

from acquire import make_sampler
from acquire.benchmarks.sampling.bounds import informed_bound
from acquire.benchmarks.sampling.play import play
from acquire.benchmarks.sampling.streams import Streams
from acquire.benchmarks.sampling.tables import synthetic
from acquire.benchmarks.sampling.worlds import make_world
from acquire.strategies.samplers import cover, estimate
from acquire.strategies.samplers.prior import lifts, typical_shares

SHARES = np.array([[0.7, 0.25, 0.05], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4]])
THREE = {"costs": [1, 1, 3], "needs": [3000, 3000, 1500]}
BOUND = cover(**THREE, shares=SHARES)[0] @ THREE["costs"]


def auto(**problem):
    return make_sampler("auto", **problem)


def mean_cost(world, name, shares, repeats):
    problem = world.problem(shares)
    runs = [play(make_sampler(name, **problem, seed=n), Streams(world, 0, n), problem) for n in range(repeats)]
    assert not any(run.missing.any() for run in runs)
    return np.mean([run.cost for run in runs])


@pytest.mark.parametrize("condition", ["plain", "overlapping", "sold-out", "replace"])
def test_with_known_shares_it_comes_near_the_bound(condition):
    world = make_world(synthetic("even", 6, 8, seed=1), condition=condition, count=200, prices=3)
    assert mean_cost(world, "auto", "known", 5) < 1.05 * estimate(**world.problem()).bound


@pytest.mark.parametrize("condition", ["plain", "duplicates", "drift", "sorted"])
@pytest.mark.parametrize(("shares", "peer"), [("known", "ratiocoll"), ("unknown", "epsilon-greedy")])
@pytest.mark.slow
def test_it_is_no_dearer_than_the_published_sampler(condition, shares, peer):
    world = make_world(synthetic("even", 8, 8, seed=2), condition=condition, count=100, prices=3)
    assert mean_cost(world, "auto", shares, 5) < 1.02 * mean_cost(world, peer, shares, 5)


@pytest.mark.parametrize("shares", [SHARES, None])
def test_trillions_take_few_batches(shares, buy):
    run = buy(auto(costs=THREE["costs"], needs=np.array(THREE["needs"]) * 10**9, shares=shares), SHARES)
    assert run.queries @ THREE["costs"] == pytest.approx(BOUND * 1e9, rel=0.005) and len(run.asks) < 400


def test_a_short_budget_raises_the_worst_filled_first(buy):
    run = buy(
        auto(costs=[1, 4, 1], needs=[900, 1000, 400], have=[100, 0, 600], shares=np.eye(3), budget=1400), np.eye(3)
    )
    assert run.found == pytest.approx([200, 300, 0], abs=8)


def test_a_group_that_runs_out_does_not_hold_back_the_others(buy):
    problem = {"costs": [1, 1, 1], "needs": [1000] * 3, "shares": np.eye(3), "supply": [100, np.inf, np.inf]}
    assert buy(auto(**problem, budget=1100), np.eye(3)).found == pytest.approx([100, 500, 500], abs=10)


def test_evidence_overrules_a_claim_and_an_honest_claim_helps(buy):
    truth = np.array([[0.01], [0.3], [0.02], [0.02], [0.02]])

    def queries(claims, need):
        samplers = (auto(costs=np.ones(5), needs=[need], shares=claims, claimed=np.ones(5), seed=n) for n in range(10))
        return np.mean([buy(sampler, truth, seed).queries for seed, sampler in enumerate(samplers)], axis=0)

    assert queries([[0.9], [0], [0.02], [0.02], [0.02]], 1000).sum() < 1.06 * 1000 / 0.3
    assert np.delete(queries(truth, 30), 1).sum() < 0.6 * np.delete(queries(None, 30), 1).sum()


def test_an_unknown_source_is_tried_only_if_it_could_pay(buy):
    run = buy(auto(costs=[1, 1, 50], needs=[2000], shares=[[0.1], [np.nan], [np.nan]]), [[0.1], [0.5], [1]])
    assert run.queries[1] > 3500 and run.queries[2] == 0


def test_a_known_source_that_changes_is_left(buy):
    run = buy(auto(costs=[1, 1], needs=[1000], shares=[[0.5], [0.4]]), [[0.05], [0.4]])
    assert run.orders[0] == 1


def test_a_learnt_source_that_dries_up_is_left(buy):
    sampler = auto(costs=[1, 1], needs=[1000])
    sampler.recall(0, 100_000, [50_000])
    sampler.recall(1, 1000, [300])
    assert buy(sampler, [[0], [0.3]]).orders[0] == 1


def test_overlap_moves_the_buying_elsewhere():
    sampler = auto(costs=[1, 1.5], needs=[1000], shares=[[1], [1]])
    sampler.tell(0, queries=400, hits=[100], duplicates=300)
    assert sampler.ask()[0] == 0


def test_a_targeted_order_buys_only_the_rare_group(buy):
    shares = [[0.99, 0.01], [0, 1]]
    run = buy(auto(costs=[1, 10], needs=[990, 100], shares=shares), shares)
    assert run.queries == pytest.approx([1000, 90], rel=0.1)


def test_a_free_source_goes_first_and_is_not_drained(buy):
    run = buy(auto(costs=[0, 1], needs=[100], shares=[[0.1], [1]]), [[0.1], [1]])
    assert run.queries[1] == 0 and run.found[0] < 110


@pytest.mark.parametrize(("need", "source"), [(500, 0), (10_000, 1)])
def test_a_setup_fee_is_paid_only_where_it_is_earned_back(need, source, buy):
    run = buy(auto(costs=[1, 0.5], needs=[need], shares=[[0.5], [0.5]], setup=[0, 2000]), [[0.5], [0.5]])
    assert np.flatnonzero(run.queries).tolist() == [source]


def test_a_large_smallest_order_is_avoided_for_a_small_need(buy):
    assert (
        buy(auto(costs=[1, 0.5], needs=[20], shares=[[0.5], [0.5]], min_order=[1, 500]), [[0.5], [0.5]]).orders[1] == 0
    )


@pytest.mark.parametrize(
    ("terms", "most_batches", "most_cost"),
    [
        ({"shares": SHARES, "slow": [1, 1, 1]}, 2.5, 1.04),
        ({"shares": SHARES, "fees": [100, 100, 100]}, 5, 1.04),
        ({"slow": [1, 1, 1]}, 5, 1.15),
        ({"fees": [50, 50, 50]}, 14, 1.15),
    ],
)
def test_dear_or_slow_orders_are_few(terms, most_batches, most_cost, buy):
    runs = [buy(auto(**THREE, **terms, seed=seed), SHARES, seed) for seed in range(10)]
    assert np.mean([len(run.asks) for run in runs]) <= most_batches
    assert np.mean([run.queries @ THREE["costs"] for run in runs]) <= most_cost * BOUND


@pytest.mark.parametrize("known", [True, False])
def test_equal_vendors_are_asked_all_at_once(known, buy):
    truth = np.array([[0.6, 0.4]] * 8 + [[0.9, 0.1]])
    sampler = auto(costs=np.ones(9), needs=[4000, 4000], shares=truth if known else None, parallel=True)
    run = buy(sampler, truth)
    assert run.asks.max(axis=1).sum() < run.queries.sum() / (7 if known else 5)
    assert run.queries.sum() < 1.04 * 10_000


def test_small_largest_orders_do_not_each_need_a_decision(buy, monkeypatch):
    sampler, decisions = auto(**THREE, shares=SHARES, max_order=[10, 10, 10]), []
    decide = sampler._decide
    monkeypatch.setattr(sampler, "_decide", lambda: decisions.append(1) or decide())
    assert len(buy(sampler, SHARES).asks) > 5 * len(decisions)


def test_an_unseen_group_is_sought_where_other_rare_groups_lie():
    hits, records = np.array([[100.0, 0, 0, 0, 0], [85, 5, 5, 5, 0], [100, 0, 0, 0, 0]]), np.full(3, 100.0)
    lift = lifts(hits, records, typical_shares(hits, records))[:, -1]
    assert lift[1] > 1 > lift[0]


def test_with_overlap_between_sources_it_comes_near_the_informed_bound():
    world = make_world(synthetic("long-tail", 6, 8, seed=1), condition="duplicates", count=200, prices=3)
    assert mean_cost(world, "auto", "known", 5) < 1.05 * informed_bound(Streams(world, 0, 0), 0)


@pytest.mark.parametrize(("hits", "moved"), [([21, 19, 22, 18, 20], False), ([38, 6, 35, 7, 14], True)])
def test_small_departures_in_several_sources_outdate_every_known_share(hits, moved):
    sampler = auto(costs=np.ones(3), needs=[1000] * 5, shares=np.full((3, 5), 0.2))
    for source in (0, 1):
        sampler.tell(source, 100, hits)
    assert sampler.beliefs.outdated[2].all() == moved


@pytest.mark.parametrize(("truth", "least", "most"), [(0.8, 1000, 1400), (0, 10, 250)])
def test_a_source_forgotten_after_a_bad_stretch_is_tried_again(truth, least, most, buy):
    sampler = auto(costs=[1, 5], needs=[1000])
    sampler.recall(1, 300, [240])
    sampler.recall(0, 300, [240])
    sampler.recall(0, 40, [0])
    assert sampler.beliefs.records[0] == 40
    assert least < buy(sampler, [[truth], [0.8]]).queries[0] < most


def test_a_sorted_source_is_read_on_for_the_groups_to_come_and_not_for_those_passed():
    sampler = auto(costs=[1, 1], needs=[500] * 3, supply=[1000, 1000])
    for hits in ([50, 0, 0], [50, 0, 0], [0, 50, 0]):
        sampler.tell(0, 50, hits)
    passed, present, ahead = sampler.beliefs.yields(sampler.may_hold).mean[0]
    assert passed < 0.001 and present == 1 and ahead > 10 * passed
    sampler.tell(0, 50, [25, 25, 0])
    assert sampler.beliefs.yields(sampler.may_hold).mean[0, 0] > 0.1


def test_a_claim_justifies_bulk_within_a_few_orders(buy):
    truth = [[0.6], [0.5]]
    asks = buy(auto(costs=[1, 1.2], needs=[10_000], shares=truth, claimed=[1, 1]), truth).asks.sum(axis=1)
    assert asks[:8].sum() > asks.sum() / 3 and asks[:2].sum() < asks.sum() / 20


@pytest.mark.parametrize("terms", [{}, {"slow": [1]}, {"parallel": True}, {"supply": [10**5]}])
@pytest.mark.parametrize("claimed", [0, 1])
@pytest.mark.parametrize("need", [7, 54_321])
def test_a_certain_need_is_ordered_and_estimated_exactly(need, claimed, terms, buy):
    problem = {"costs": [2], "needs": [need], "shares": [[1]], "claimed": [claimed], **terms}
    run, found = buy(auto(**problem), [[1]]), estimate(**problem)
    assert run.queries == need and (claimed or len(run.asks) == 1)
    assert found.low == found.cost == found.high == 2 * need


def test_a_lone_source_of_unknown_shares_gets_few_orders(buy):
    runs = [buy(auto(costs=[1], needs=[100, 100], seed=seed), [[0.5, 0.5]], seed) for seed in range(5)]
    assert np.mean([len(run.asks) for run in runs]) <= 14 and all(run.found.min() <= 102 for run in runs)


def test_a_slow_source_is_not_tried_where_its_own_claim_rules_it_out(buy):
    problem = {"costs": [1, 1.1], "needs": [40], "shares": [[0.01], [1]], "claimed": [1, 1], "slow": [1, 1]}
    assert buy(auto(**problem), problem["shares"]).queries.tolist() == [0, 40] and estimate(**problem).high == 44
