"""More choice, or a looser requirement, never makes a quote dearer."""

import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.agencies import COLUMNS, EVEN, Agency, campaign, catalogue

BY_CELL, BY_MARGINS = {"count": 20, "each": COLUMNS}, {"count": 240, "proportions": EVEN}
SHOPS = [catalogue(1500, 1, sex=[0.2, 0.8]), catalogue(1500, 2, age=[0.7, 0.2, 0.1]), catalogue(1500, 3)]
LUCK = 1.02  # a quote is a mean over a few scenarios, and a wait must save a hundredth


@st.composite
def sources(draw):
    price, kind = draw(st.integers(2, 12)) / 2, draw(st.sampled_from(["file", "untried", "agency"]))
    if kind == "agency":
        return {"type": Agency(), "price": 2 * price, "min_order": draw(st.sampled_from([1, 100]))}
    return {"price": price, "fee": draw(st.sampled_from([0, 10]))} | ({"shares": "learn"} if kind == "untried" else {})


def cost(folder, require, listed):
    named = {f"s{at}": each if "type" in each else each | {"path": SHOPS[at]} for at, each in enumerate(listed)}
    return float(campaign(folder, require, named, budget=10**5).plan()["cost"])


@settings(max_examples=4)
@given(st.integers(2, 6), sources(), sources(), st.sampled_from([BY_CELL, BY_MARGINS]))
def test_one_more_source_or_a_looser_requirement_costs_no_more(tmp_path_factory, price, second, third, require):
    folder, two = tmp_path_factory.mktemp("quote"), [{"price": price}, second]
    quoted = cost(folder, require, two)
    assert cost(folder, require, [*two, third]) <= LUCK * quoted
    assert cost(folder, BY_MARGINS if require is BY_CELL else BY_MARGINS | {"count": 216}, two) <= LUCK * quoted


@pytest.mark.parametrize("require", [BY_MARGINS, BY_CELL | {"count": 60}])
def test_targeting_costs_no_more_and_no_quote_buys_more_than_a_table_holds(tmp_path, require):
    with sqlite3.connect(tmp_path / "people.db") as database:
        catalogue(500, sex=[0.35, 0.65]).to_sql("people", database, index=False)
    table = {"type": "sql", "url": f"sqlite:///{tmp_path}/people.db", "table": "people", "key": "id", "price": 1}
    blind, aimed = (
        campaign(tmp_path, require, {"db": table | premium, "agency": {"type": Agency(), "price": 9}})
        for premium in ({}, {"premium": 0.2})
    )
    quote = aimed.plan()
    assert float(quote["cost"]) <= LUCK * float(blind.plan()["cost"])
    assert 0 < sum(each["queries"] for each in quote["sources"] if each["source"] == "db") <= 500
    status = aimed.run(yes=True)
    assert float(quote["cost_low"]) <= float(status["spent"]) + float(status["committed"]) <= float(quote["cost_high"])
    assert status["sources"][0]["duplicate"] == 0


def test_the_dearer_of_two_agencies_is_not_chosen_for_standing_first(tmp_path):
    agencies = {name: {"type": Agency(), "price": price} for name, price in (("a_dear", 10), ("cheap", 8.6))}
    shop = {"shop": {"path": catalogue(3000, sex=[0.01, 0.99]), "price": 1}}
    quote = campaign(tmp_path, {"count": 100, "each": {"sex": ["F", "M"]}}, agencies | shop).plan()
    assert [each["source"] for each in quote["sources"]] == ["cheap", "shop"]
