"""The walk-through of 200 hours of speech, and `most_per`."""

import re
from pathlib import Path

import pandas as pd
import pytest

from acquire import Campaign
from acquire.data.demo import write_demo
from tests.engine.agencies import campaign
from tests.walk_throughs import DOCS, follow


def test_200_hours_take_two_orders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("speech-from-agencies")
    assert "Price: $80.00 per hour" in next(Path("field").glob("*/order.txt")).read_text()
    speech = pd.read_csv("speech.csv")
    assert speech.groupby("speaker").seconds.sum().max() <= 1200
    assert (speech.groupby("accent").seconds.sum() / 3600).tolist() == pytest.approx([80, 40, 40, 40], abs=0.5)
    assert len(Campaign("campaign.toml").sql("FROM orders WHERE source != 'archive'")) == 2


@pytest.fixture
def members():
    return pd.DataFrame({"id": range(300), "good": 1, "household": [f"h{number // 5}" for number in range(300)]})


def test_a_file_does_not_sell_what_would_be_over_and_owned_records_use_the_limit_up(tmp_path, members):
    data = {"most_per": {"household": 2}, "owned": members[:50]}
    bought = campaign(tmp_path, {"count": 200}, {"shop": {"path": members, "price": 1}}, data=data)
    status = bought.run(yes=True)
    assert (status["state"], status["spent"], status["groups"][0]["have"]) == ("short", "100.00", 120)
    with pytest.warns(match="120 of 200"):
        assert set(bought.records(exact=True, owned=True).household.value_counts()) == {2}


def test_what_is_over_is_rejected_and_counts_again_once_the_limit_is_raised(project, members, panel):
    project = panel("count = 60", members, data="most_per.household = 3")
    status = project.run()
    assert status["sources"][0]["rejections"] == {
        "over the most for one household": status["queries"] - len(project.records())
    }
    assert project.records().household.value_counts().max() == 3
    assert project.rows("SELECT DISTINCT reason FROM rejections") == [("most_per",)]
    project.edit("household = 3", "household = 5")
    assert project.json("status")["groups"][0]["have"] == status["queries"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[data]", "[data]\nmost_per.colur = 3", 'Did you mean "colour"'),
        ("[data]", '[data]\nmost_per.colour = "3 hours"', "needs unit and size"),
        ("[data]", "[data]\nmost_per.colour = 0", "allows no record"),
        ("price", 'min_order = "3 hours"\nprice', "needs unit and size"),
        ("price", "lead_time = 5\nprice", 'Write it like "5 days"'),
        ("budget", 'deadline = "soon"\nbudget', "deadline"),
    ],
)
def test_a_fault_in_these_keys_is_named(shop, old, new, said):
    shop.edit(old, new)
    assert said in shop.refusal("check")


def test_the_manuals_example_buys_from_the_catalogue_and_orders_the_rest(project):
    write_demo(project.folder)
    project.write(re.search(r"```toml\n(.*?)```", (DOCS / "quotas.md").read_text(), re.S)[1])
    status = project.run(code=4)
    assert status["quote"]["finish_date"] and len(status["open_orders"]) == 1 and status["queries"] > 400
