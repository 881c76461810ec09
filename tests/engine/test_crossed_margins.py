"""Margins are met together, however many cells they make, and in hours as in records."""

import numpy as np
import pandas as pd
import pytest

from tests.engine.agencies import Agency, campaign, finish


def even(prefix, count):
    return {f"{prefix}{at}": 100 / count for at in range(count)}


@pytest.mark.parametrize("jobs", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_thousands_of_cells_are_met_together(tmp_path, jobs):
    rng, rows = np.random.default_rng(0), 12_000
    school = rng.integers(4, size=rows)
    is_old = (rng.random(rows) < 0.1) ^ (school >= 2)
    drawn = {"state": rng.integers(50, size=rows), "school": school, "age": rng.integers(3, size=rows) + 3 * is_old}
    drawn["job"] = rng.integers(jobs, size=rows)
    shop = pd.DataFrame({name: np.char.add(name, numbers.astype(str)) for name, numbers in drawn.items()})
    shares = {"state": even("state", 50), "job": even("job", jobs)}
    shares["school"] = dict(zip(even("school", 4), [45, 45, 5, 5], strict=True))
    shares["age"] = dict(zip(even("age", 6), [5, 5, 10, 20, 30, 30], strict=True))
    sources = {"shop": {"path": shop.assign(id=range(rows), good=1), "price": 1}}
    status = (bought := campaign(tmp_path, {"count": 200, "proportions": shares}, sources)).run(yes=True)
    chosen = bought.records(exact=True)
    assert status["state"] == "met" and status["queries"] < 4200
    for column, given in shares.items():
        assert chosen[column].value_counts().to_dict() == {value: 2 * share for value, share in given.items()}


def test_margins_that_no_purchase_can_meet_together_are_not_called_met(tmp_path):
    shop = pd.DataFrame({"id": range(400), "good": 1, "a": ["x", "y"] * 200, "b": ["p", "q"] * 200})
    require = {"count": 100, "proportions": {"a": {"x": 80, "y": 20}, "b": {"p": 20, "q": 80}}}
    bought = campaign(
        tmp_path, require, {"shop": {"path": shop.assign(id=shop.id + 999), "price": 1}}, data={"owned": shop}
    )
    for status in (bought.run(yes=True), bought.status()):
        assert (status["state"], status["spent"]) == ("short", "0.00")
        assert "together they allow only 40 of 100 records" in status["reason"]


def test_hours_are_shared_out_by_proportions_and_exported_to_within_a_clip_a_cell(tmp_path):
    rng = np.random.default_rng(0)
    sex, seconds = rng.choice(["F", "M"], 4000, p=[0.3, 0.7]), rng.integers(20, 60, 4000)
    accent = np.where(rng.random(4000) < np.where(sex == "F", 0.1, 0.6), "Irish", "Welsh")
    clips = pd.DataFrame({"id": range(4000), "good": 1, "sex": sex, "accent": accent, "seconds": seconds})
    require = {"count": "4 hours", "proportions": {"sex": {"F": 50, "M": 50}, "accent": {"Irish": 75, "Welsh": 25}}}
    sources = {"shop": {"path": clips, "price": "$40 per hour"}}
    bought = campaign(tmp_path, require, sources, data={"unit": "seconds", "size": "seconds"})
    quote, status = bought.plan(), bought.run(yes=True)
    assert float(quote["cost_low"]) <= float(status["spent"]) <= float(quote["cost_high"])
    chosen = bought.records(exact=True)
    for column, hours in (("sex", [2, 2]), ("accent", [3, 1])):
        assert (chosen.groupby(column).seconds.sum() - 3600 * np.array(hours)).between(0, 120).all()


def test_an_agency_fills_margins_that_leave_a_rest_to_any_other_value(tmp_path):
    agency = Agency()
    require = {"count": 200, "proportions": {"sex": {"F": 0.6}, "region": {"North": 0.5, "South": 0.5}}}
    status, waits = finish(campaign(tmp_path, require, {"a": {"type": agency, "price": 1}}), agency)
    assert status["state"] == "met" and waits <= 3 and status["queries"] < 300
