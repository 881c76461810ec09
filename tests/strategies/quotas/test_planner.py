"""The quota planner on plain arrays."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from acquire.strategies.quotas.problem import Quotas, Seller
from acquire.strategies.quotas.programme import cheapest
from acquire.strategies.quotas.spare import with_spare
from acquire.strategies.quotas.steps import agency_orders, instant_orders, make_plan
from acquire.strategies.quotas.tables import Table, evened, every_cell, independent, thinned

CELLS = every_cell((2, 3))
BY_CELL = sparse.eye_array(6, format="csr")


def agency(price, **terms):
    return Seller(((0, price),), targets=BY_CELL, is_slow=True, takes_lines=True, **terms)


@st.composite
def sellers(draw):
    weights = np.array(draw(st.lists(st.integers(0, 9), min_size=6, max_size=6))) + np.eye(6)[0]
    price = draw(st.integers(1, 9))
    return Seller(
        tiers=((0, price), *draw(st.sampled_from([(), ((30, price / 2),), ((30, 2 * price),)]))),
        shares=weights / weights.sum(),
        targets=draw(st.sampled_from([None, BY_CELL])),
        premium=draw(st.integers(0, 5)),
        fee=draw(st.sampled_from([0, 20])),
        setup=draw(st.sampled_from([0, 50])),
        min_order=draw(st.sampled_from([1, 40])),
        supply=draw(st.sampled_from([math.inf, 50])),
        takes_lines=draw(st.booleans()),
    )


@given(st.lists(sellers(), min_size=1, max_size=2), sellers())
def test_more_choice_never_costs_more_and_no_plan_passes_a_supply(some, another):
    some = [*some, agency(30)]
    by_cell = Quotas.apart(np.full(6, 20))
    by_margins = Quotas.crossed([np.full(2, 60), np.full(3, 40)], CELLS, np.zeros(6))
    plan = cheapest(by_cell, some)
    for looser in (
        cheapest(by_cell, [*some, another]),
        cheapest(by_cell, [replace(seller, targets=BY_CELL) for seller in some]),
        cheapest(by_margins, some),
        cheapest(Quotas.apart(np.full(6, 19)), some),
    ):
        assert looser.cost <= plan.cost * 1.001
    assert (plan.billed <= [seller.supply + 1e-6 for seller in some]).all()


@given(st.lists(sellers(), min_size=1, max_size=3), st.sampled_from([1e-3, 7, 1e4]))
def test_the_plan_is_the_same_at_any_scale_of_money(some, scale):
    def scaled(seller):
        money = {key: getattr(seller, key) * scale for key in ("premium", "fee", "setup")}
        return replace(seller, tiers=tuple((start, rate * scale) for start, rate in seller.tiers), **money)

    quotas = Quotas.apart(np.full(6, 20))
    assert cheapest(quotas, some).billed.tolist() == cheapest(quotas, list(map(scaled, some))).billed.tolist()


@pytest.mark.parametrize(
    ("terms", "cost"),
    [
        ({}, 60),
        ({"min_order": 100}, 100),
        ({"min_order": 200}, 180),
        ({"fee": 10, "max_order": 25}, 90),
        ({"setup": 500}, 180),
        ({"supply": 40}, 100),
        ({"tiers": ((0, 4), (20, 0.5))}, 100),
        ({"good": 0.5}, 120),
        ({"stock": np.array([10, 10, 10, 10, 10, 0])}, 80),
    ],
)
def test_terms_are_priced_as_they_are_billed(terms, cost):
    assert cheapest(Quotas.apart(np.full(6, 10)), [replace(agency(1), **terms), agency(3)]).cost == pytest.approx(cost)


def test_a_short_budget_is_shared_evenly_and_a_group_that_nobody_has_is_left_short():
    lacks_one = replace(agency(1), targets=BY_CELL[:5])
    plan = cheapest(Quotas.apart(np.array([10, 20, 30, 40, 100, 5])), [lacks_one], budget=100)
    assert plan.lacks_money and plan.used == pytest.approx([5, 10, 15, 20, 50, 0], abs=0.1)


def test_a_smallest_order_is_spread_over_the_cells_that_need_it():
    (order,) = agency_orders(
        Quotas.apart(np.array([89, 40, 40, 20, 3, 0])), [agency(1, min_order=960)], 1e6, 0
    ).values()
    assert order.targeted.tolist() == [445, 200, 200, 100, 15, 0]


@pytest.mark.parametrize(("supply", "least", "most"), [(math.inf, 65, 90), (0, 60, 60)])
def test_an_untried_agency_gets_spares_for_what_was_rejected_of_one_that_is_still_asked(supply, least, most):
    tried, untried = agency(2, good=0.9, good_evidence=500, supply=supply), agency(1, good_evidence=0)
    orders = agency_orders(Quotas.apart(np.full(6, 10)), [tried, untried], 1e6, spent=1000)
    assert list(orders) == [1] and least <= orders[1].targeted.sum() <= most


def test_the_last_part_of_a_clip_is_not_left_to_one_record_that_may_be_rejected():
    assert with_spare(np.array([0.3]), good=0.9, size_variance=0.04, wait_price=60).tolist() == [2]


def test_instant_records_come_first_and_an_agency_that_saves_next_to_nothing_is_not_waited_for():
    quotas, shop = Quotas.apart(np.full(6, 100)), Seller(((0, 1),), shares=np.array([5, 1, 1, 1, 1, 1]) / 10)
    plan = make_plan(quotas, [shop, agency(1.5)], math.inf, 0)
    assert list(instant_orders(quotas, [shop, agency(1.5)], plan)) == [0] and plan.billed[1] == pytest.approx(400)
    assert make_plan(quotas, [shop, agency(1.995)], math.inf, 0).billed.tolist() == pytest.approx([1000, 0])


def test_the_dearer_a_wait_the_surer_the_order():
    wanted = np.array([50.0, 20, 5, 1])
    sizes = [with_spare(wanted, 0.9, 0, wait_price) for wait_price in (0, 30, 3000)]
    chances = [stats.binom.sf(wanted - 1, size, 0.9).prod() for size in sizes]
    assert chances[0] < 0.5 < 0.8 < chances[1] < 0.99 < chances[2] and sizes[2].sum() < 1.5 * wanted.sum()


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=200))
def test_an_evened_table_keeps_its_margins(records):
    table, shape = Table.of(np.array(records)), (2, 3, 4)
    for one, other in zip(table.margins(shape), evened(table, shape).margins(shape), strict=True):
        assert one.tolist() == other.tolist()


def test_an_evened_table_has_every_cell_about_as_often():
    table = evened(Table(np.array([[0, 0, 0], [1, 1, 1], [2, 2, 2]]), np.full(3, 270.0)), (3, 3, 3))
    assert len(table.cells) == 27 and np.ptp(table.amounts) <= 2


def test_a_sample_of_cells_stands_for_even_a_rare_value():
    rng, shape = np.random.default_rng(0), (40, 30, 10)
    margins = [np.array([1e-4, *np.full(size - 1, (1 - 1e-4) / (size - 1))]) for size in shape]
    whole = independent(margins, math.inf, rng)
    for sample in (independent(margins, 2000, rng), thinned(whole, shape, 2000, rng)):
        assert len(sample.cells) < 2200
        for found, true in itertools.zip_longest(sample.margins(shape), margins):
            assert (found > true / 4).all() and found[1:] == pytest.approx(true[1:], rel=0.45)
