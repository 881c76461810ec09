"""Tiers, fees, setup and order sizes, against a search of every purchase and a bill that is written out here."""

from contextlib import chdir
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acquire import Campaign, InputError, make_sampler
from acquire.strategies.samplers import SAMPLERS, SamplerStop, estimate


@dataclass(frozen=True)
class PriceList:
    price: float
    tiers: tuple = ()
    fee: float = 0
    setup: float = 0
    min_order: int = 1
    max_order: float = np.inf
    supply: float = np.inf

    def bill(self, orders):
        bought = int(sum(orders))
        prices = np.full(bought, float(self.price))
        for after, price in self.tiers:
            prices[after:] = price
        return prices.sum() + self.fee * np.count_nonzero(orders) + self.setup * (bought > 0)

    def least(self, wanted):
        """The lowest bill for `wanted` records or more, over every way to order them."""

        @cache
        def onward(bought):
            if bought >= wanted:
                return self.bill([bought]) - self.fee * (bought > 0)
            left = self.supply - bought
            smallest = int(min(self.min_order, left))
            sizes = range(smallest, int(min(self.max_order, left, max(wanted - bought, smallest))) + 1)
            return min((self.fee + onward(bought + size) for size in sizes if size), default=np.inf)

        return onward(0)


def keywords(lists):
    names = {"costs": "price", "fees": "fee"} | {k: k for k in ("tiers", "setup", "min_order", "max_order", "supply")}
    return {keyword: [getattr(each, name) for each in lists] for keyword, name in names.items()}


def paid(lists, run):
    return sum(each.bill(orders) for each, orders in zip(lists, run.asks.T, strict=True))


PRICES = [0, 0.005, 0.05, 0.1, 0.3, 1]


def random_list(rng, scale=1):
    def pick(*options):
        return options[rng.integers(len(options))]

    starts = sorted(rng.choice(np.arange(1, 20), pick(0, 0, 1, 1, 2), replace=False).tolist())
    return PriceList(
        price=pick(*PRICES),
        tiers=tuple((scale * after, pick(*PRICES)) for after in starts),
        fee=scale * pick(0, 0, 0.2, 1, 3),
        setup=scale * pick(0, 0, 0.5, 4),
        min_order=pick(1, 1, 1, 4 * scale, 8 * scale),
        max_order=scale * pick(np.inf, np.inf, 10),
        supply=scale * pick(np.inf, 200, 20, 13, 6),
    )


def certain_campaign(seed):
    """Sources whose every record fits the same requirements, their needs, and the least that those can cost."""
    rng = np.random.default_rng(seed)
    sources, groups = rng.integers(2, 5), rng.integers(1, 3)
    lists, needs = [random_list(rng) for _ in range(sources)], rng.integers(1, 25, groups)
    shares = np.eye(groups)[rng.permutation(np.arange(sources) % groups)]
    if rng.random() < 0.3:  # a total, which every record counts toward
        shares, needs = np.column_stack([shares, np.ones(sources)]), np.append(needs, min(needs.sum() + 5, 30))
    amounts = np.indices([needs.max() + 1] * sources).reshape(sources, -1).T
    amounts = amounts[(amounts @ shares >= needs).all(axis=1)]
    bills = [np.array([each.least(count) for count in range(needs.max() + 1)]) for each in lists]
    least = sum(bill[column] for bill, column in zip(bills, amounts.T, strict=True)).min(initial=np.inf)
    return (lists, shares, needs, least) if np.isfinite(least) else certain_campaign(seed + 10**7)


def buy_certain(sampler, shares):
    asks = []
    while (wanted := sampler.ask()).any():
        asks.append(wanted)
        for source in np.flatnonzero(wanted):
            sampler.tell(source, wanted[source], wanted[source] * shares[source])
    return type("Bought", (), {"asks": np.array(asks).reshape(-1, len(shares))})


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), claimed=st.booleans(), parallel=st.booleans())
def test_a_campaign_whose_optimum_fits_the_budget_ends_met(seed, claimed, parallel):
    lists, shares, needs, least = certain_campaign(seed)
    problem = keywords(lists) | {"needs": needs, "shares": shares, "parallel": parallel}
    sampler = make_sampler(**problem, budget=1.2 * least, claimed=[claimed] * len(lists))
    run = buy_certain(sampler, shares)
    assert sampler.stopped is SamplerStop.MET and paid(lists, run) <= 1.2 * least + 1e-9


@settings(max_examples=20)
@given(seed=st.integers(0, 10**6))
def test_a_certain_campaign_is_quoted_and_bought_at_its_optimum(seed):
    lists, shares, needs, least = certain_campaign(seed)
    problem = keywords(lists) | {"needs": needs, "shares": shares}
    found = estimate(**problem)
    assert (found.low, found.cost, found.high) == pytest.approx((least,) * 3, rel=0.005, abs=1e-3)
    assert paid(lists, buy_certain(make_sampler(**problem), shares)) == pytest.approx(least, rel=0.005, abs=1e-3)


def lucky_campaign(seed):
    """Two sources of mixed records, and the least that a purchase costs whose expected hits cover the needs."""
    rng = np.random.default_rng(seed)
    lists, groups = [random_list(rng, scale=60) for _ in range(2)], rng.integers(1, 4)
    shares, needs = rng.dirichlet(np.full(groups + 1, 3), 2)[:, :-1], rng.integers(300, 500, groups)
    lists = [PriceList(**vars(each) | {"price": each.price or 0.02, "supply": np.inf}) for each in lists]

    def bill(each, count):
        orders = max(int(np.ceil(count / each.max_order)), count > 0)
        return each.bill([max(count, orders * each.min_order)]) + each.fee * max(orders - 1, 0)

    first = np.linspace(0, np.ceil((needs / shares[0]).max()), 200).round()
    second = np.ceil((np.maximum(needs - np.outer(first, shares[0]), 0) / shares[1]).max(axis=1))
    return lists, shares, needs, min(bill(lists[0], a) + bill(lists[1], b) for a, b in zip(first, second, strict=True))


def test_the_spare_money_covers_bad_luck_where_it_can(buy):
    met = 0
    for seed in range(25):
        lists, shares, needs, least = lucky_campaign(seed)
        sampler = make_sampler(**keywords(lists), needs=needs, shares=shares, budget=1.2 * least, seed=seed)
        assert paid(lists, buy(sampler, shares, seed)) <= 1.2 * least
        met += sampler.stopped is SamplerStop.MET
    assert met >= 24  # a steep tier, or one more order, can make bad luck cost over 20%


@pytest.mark.parametrize(
    ("lists", "need", "queries", "least"),
    [
        ([PriceList(0.07), PriceList(0.01, ((2000, 0.5),))], 3000, [1000, 2000], 90),
        ([PriceList(0.07), PriceList(0, ((200, 0.5),))], 300, [100, 200], 7),
        ([PriceList(0.5), PriceList(1, ((1000, 0.01),))], 1500, [1500, 0], 750),
        ([PriceList(0.5), PriceList(1, ((1000, 0.01),))], 3000, [0, 3000], 1020),
        ([PriceList(0.1, fee=3, supply=20), PriceList(0.01, fee=3, supply=200)], 10, [0, 10], 3.1),
    ],
    ids=["rising", "allowance", "discount out of reach", "discount reached", "fees"],
)
def test_the_quote_and_the_purchase_follow_the_price_list(lists, need, queries, least, buy):
    problem = keywords(lists) | {"needs": [need], "shares": [[1], [1]]}
    found, run = estimate(**problem), buy(make_sampler(**problem, budget=least), [[1], [1]])
    assert found.queries == pytest.approx(queries) and (found.low, found.high) == pytest.approx((least, least))
    assert run.queries.tolist() == queries and paid(lists, run) == pytest.approx(least)


def test_a_discount_that_the_budget_cannot_reach_does_not_count(buy):
    lists = [PriceList(0.5), PriceList(1, ((1000, 0.01),))]
    run = buy(make_sampler(**keywords(lists), needs=[10_000], shares=[[1], [1]], budget=400), [[1], [1]])
    assert run.queries.tolist() == [800, 0]


def test_a_source_of_unknown_shares_is_not_tried_past_its_free_allowance(buy):
    lists = [PriceList(0.1), PriceList(0, ((200, 5),))]
    assert buy(make_sampler(**keywords(lists), needs=[1000]), [[0.5], [0.5]]).queries[1] == 200


@pytest.mark.parametrize(("name", "seed"), list(product(SAMPLERS, range(3))))
def test_every_sampler_keeps_to_the_budget_as_prices_change(name, seed, buy):
    lists = [PriceList(0, ((5, 2), (9, 0.5)), fee=0.25), PriceList(1, ((3, 3),), min_order=2)]
    sampler = make_sampler(name, **keywords(lists), needs=[60], shares=[[0.5], [0.6]], budget=20 + seed, seed=seed)
    spent = paid(lists, buy(sampler, [[0.5], [0.6]], seed))
    assert sampler.stopped is SamplerStop.BUDGET and 20 + seed - 2.25 < spent <= 20 + seed


@pytest.mark.parametrize(
    ("tiers", "message"),
    [
        ([None], "for each of the 2 sources"),
        ([None, [5, 1]], "a list of"),
        ([None, [(5, 1), (5, 2)]], "after more queries"),
        ([None, [(0, 1)]], "after more queries"),
        ([[(5, -1)], None], "prices.* is -1"),
    ],
)
def test_bad_tiers_are_refused(tiers, message):
    with pytest.raises(InputError, match=message):
        make_sampler(costs=[1, 1], needs=[5], tiers=tiers)


def as_campaign(lists, shares, needs, budget, connectors, folder):
    """The same campaign with a file, or a connector that tells its shares, for each source."""
    groups = min(len(needs), 2) if shares.sum(axis=1).max() == 1 else len(needs) - 1
    require = [{"count": int(need), "each": {"group": [f"g{at}"]}} for at, need in enumerate(needs[:groups])]
    require += [{"count": int(need)} for need in needs[groups:]]
    sources = {}
    for number, (each, row) in enumerate(zip(lists, shares, strict=True)):
        group, size = f"g{row.argmax()}", int(min(each.supply, 200))
        terms = {"price": each.price, "fee": each.fee, "setup": each.setup, "min_order": each.min_order}
        terms |= {"tiers": [{"after": after, "price": price} for after, price in each.tiers]}
        terms |= {"max_order": int(each.max_order)} if np.isfinite(each.max_order) else {}
        if connectors:
            terms |= {"type": "acquire.sources.testing:FakeVendor", "groups": {group: 1}, "tells_shares": True}
            terms |= {"limit": size}
        else:
            terms |= {"path": pd.DataFrame({"id": 1000 * number + np.arange(size), "group": group})}
        sources[f"s{number}"] = terms
    keys = {"budget": budget, "data": {"id": "id"}, "require": require, "sources": sources}
    return Campaign(keys, ledger=folder / "campaign.duckdb")


@pytest.mark.parametrize("connectors", [False, True], ids=["files", "connectors"])
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6))
@pytest.mark.slow
def test_a_whole_campaign_ends_met_as_well(seed, connectors, tmp_path_factory):
    lists, shares, needs, least = certain_campaign(seed)
    folder = tmp_path_factory.mktemp("campaign")
    with chdir(folder):
        status = as_campaign(lists, shares, needs, max(1.2 * least, 0.01), connectors, folder).run(yes=True)
    assert status["state"] == "met" and float(status["spent"]) >= least - 1e-9
