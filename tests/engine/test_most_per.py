"""`most_per` lets as much count as its limits allow, and the agency is told of them."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from acquire.records.limits import Limit, SubjectTotals
from tests.engine.agencies import campaign


def test_a_file_that_lists_the_man_of_each_household_first_still_sells_women(tmp_path):
    people = pd.DataFrame({"id": range(600), "good": 1, "household": np.arange(600) // 3})
    people["sex"] = ["M", "F", "child"] * 200
    require, data = {"count": 80, "each": {"sex": ["F", "M"]}}, {"most_per": {"household": 1}}
    bought = campaign(tmp_path, require, {"shop": {"path": people, "price": 1}}, data=data)
    assert bought.run(yes=True)["state"] == "met"
    assert bought.records().household.is_unique


def test_records_over_one_limit_do_not_use_up_another(tmp_path):
    rows = np.arange(300)
    clips = pd.DataFrame({"id": rows, "good": 1, "speaker": rows // 10, "household": rows // 30})
    data = {"most_per": {"household": 3, "speaker": 1}}
    status = campaign(tmp_path, {"count": 30}, {"shop": {"path": clips, "price": 1}}, data=data).run(yes=True)
    assert (status["state"], status["spent"]) == ("met", "30.00")


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(1, 9)), max_size=30), st.integers(0, 30))
def test_no_limit_is_passed_and_no_record_that_would_fit_is_over_however_they_are_delivered(records, cut):
    table, limits = np.array(records, np.uint64).reshape(-1, 3), [Limit("speaker", 12, True), Limit("home", 4, False)]
    subjects, sizes, every = table[:, :2], table[:, 2].astype(float), np.ones(len(table), bool)
    is_over, totals = SubjectTotals(limits).add(subjects, sizes, every), SubjectTotals(limits)
    in_parts = [totals.add(subjects[part], sizes[part], every[part]) for part in (slice(cut), slice(cut, None))]
    assert np.concatenate(in_parts).tolist() == is_over.tolist()
    for row, (speaker, home) in enumerate(subjects):
        counts = ~is_over | (np.arange(len(table)) == row)
        fits = sizes[counts & (subjects[:, 0] == speaker)].sum() <= 12 and (subjects[counts, 1] == home).sum() <= 4
        assert fits != is_over[row]


def test_the_purchase_order_gives_the_limits_and_asks_for_a_first_part(tmp_path):
    data = {"unit": "seconds", "size": "30 seconds", "most_per": {"speaker": "20 minutes", "household": 50}}
    agency = {"type": "folder", "path": str(tmp_path / "orders"), "price": 1}
    campaign(tmp_path, {"count": 70}, {"agency": agency}, data=data).run(yes=True)
    paper = next(tmp_path.glob("orders/*/order.txt")).read_text()
    assert "At most, for one speaker: 20 minutes\nAt most, for one household: 50 records" in paper
    assert "send a first 20 or so early" in paper


def test_a_households_one_place_goes_mostly_to_the_group_that_is_needed_most(tmp_path):
    people = pd.DataFrame({"id": range(800), "good": 1, "household": np.arange(800) // 2, "sex": ["M", "F"] * 400})
    require, data = {"count": 320, "proportions": {"sex": {"F": 0.9, "M": 0.1}}}, {"most_per": {"household": 1}}
    assert (
        campaign(tmp_path, require, {"shop": {"path": people, "price": 1}}, data=data).run(yes=True)["state"] == "met"
    )
