from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acquire import Campaign


def test_a_finished_campaign_buys_nothing_more(shop):
    status = shop.run()
    assert status["state"] == "met"
    assert shop.run() == status == shop.json("status")


def test_the_report_says_why_counts_were_bought(shop):
    shop.run()
    shop.invoke("report", "--out", page := shop.folder / "report.html")
    assert "The dearest to add a record to: colour=green" in page.read_text()


def test_a_raised_count_buys_only_the_difference_and_no_row_twice(shop):
    first = shop.run()
    shop.edit("count = 20", "count = 50")
    assert shop.json("status")["edited"]
    second = shop.run()
    assert second["queries"] > first["queries"]
    assert second["sources"][0]["duplicate"] == 0
    assert shop.records().id.nunique() == second["queries"]


def test_a_new_price_applies_from_then_on(shop):
    before = shop.run()["queries"]
    shop.edit("count = 20", "count = 30")
    shop.edit("0.07", "0.11")
    after = shop.run()["queries"]
    assert shop.rows("SELECT cost, count(*) FROM queries GROUP BY 1 ORDER BY 1") == [
        (Decimal("0.07"), before),
        (Decimal("0.11"), after - before),
    ]
    assert shop.row("SELECT count(*) FROM versions") == (2,)


def test_nothing_is_bought_without_approval(shop):
    assert shop.json("status")["state"] == "new"
    status = shop.json("run", code=4)
    assert (status["state"], status["spent"]) == ("waiting", "0.00")
    assert float(status["quote"]["cost"]) == pytest.approx(14, rel=0.05)


def test_it_asks_again_before_passing_what_was_approved(shop):
    shop.edit("price = 0.07", 'price = 0.07\nshares = "learn"')
    shop.edit("count = 20", "count = 100")
    asked = []

    def approve(most, quote):
        asked.append((most, quote["cost"]))
        return len(asked) == 1

    status = Campaign(shop.file).run(approve=approve)
    assert status["state"] == "waiting"
    assert 0 < Decimal(status["spent"]) <= asked[0][0] < 50
    assert asked[0][1] is None
    assert float(asked[1][1]) > 20


def test_too_little_budget_is_said_first_then_spent_evenly(shop):
    shop.edit("budget = 100", "budget = 7")
    assert "Finishing would cost about $1" in shop.json("plan", code=3)["short"][0]
    result = shop.invoke("run", "--yes", code=3)
    assert "the budget leaves $7.00" in result.stderr
    status = shop.run(code=3)
    assert status["spent"] == "7.00"
    assert "colour=green has" in status["reason"]
    assert 2 < float(status["cost_to_finish"]) < 12
    shop.edit("budget = 7", "budget = 70")
    assert shop.run()["state"] == "met"


@pytest.mark.parametrize("settings", ["", 'shares = "learn"', "replace = true", 'replace = true\nshares = "learn"'])
def test_a_group_that_runs_out_ends_the_campaign(shop, things, settings):
    shop.write(shop_csv=things[:100]).edit("price = 0.07", f"price = 0\n{settings}")
    status = shop.run(code=3)
    assert status["groups"][1]["have"] == (things[:100].colour == "green").sum()
    assert shop.run(code=3) == status


def test_a_group_that_no_source_has_stops_before_spending(shop):
    shop.edit('"green"', '"purple"')
    status = shop.run(code=3)
    assert status["spent"] == "0.00"
    assert "colour=purple" in status["reason"]
    shop.edit('"purple"', '"gren"')
    assert 'no source has colour = "gren". Did you mean "green"?' in shop.refusal()


def test_a_file_does_not_sell_what_is_owned_or_in_validation(shop, things):
    shop.write(owned_csv=things[:40], test_csv=things[40:1500])
    shop.edit('id = "id"', 'id = "id"\nowned = "owned.csv"\nvalidation = "test.csv"')
    assert shop.json("status")["groups"][0]["have"] == (things[:40].colour == "red").sum()
    status = shop.run()
    bought = shop.records()
    assert bought.id.min() >= 1500
    assert status["queries"] == len(bought)
    assert status["groups"][1]["have"] == (pd.concat([things[:40], bought]).colour == "green").sum() >= 20


def test_without_an_id_equal_rows_are_distinct_only_within_a_file(project):
    rows = pd.DataFrame({"colour": ["red"] * 10, "size": [1] * 5 + [2] * 5})
    project.write(
        """
        budget = 100
        require = [{ count = 30, each.colour = "red" }]
        sources.a = { path = "a.csv", price = 1, shares = "learn" }
        sources.b = { path = "b.parquet", price = 1, shares = "learn" }
        """,
        a_csv=rows,
        b_parquet=pd.concat([rows.astype({"size": float}), rows.assign(size=3)])[["size", "colour"]],
    )
    status = project.run(code=3)
    assert (status["queries"], status["groups"][0]["have"]) == (20, 20)


def test_an_id_is_the_same_as_a_number_or_as_text(project, things):
    project.write(
        """
        budget = 100
        data.id = "id"
        require = [{ count = 60 }]
        sources.a = { path = "a.parquet", price = 1, shares = "learn" }
        sources.b = { path = "b.parquet", price = 1, shares = "learn", rename.Ref = "id", values.colour.R = "red" }
        """,
        a_parquet=things[:30],
        b_parquet=things[10:40].astype({"id": str}).replace("red", "R").rename(columns={"id": "Ref", "size": "SIZE"}),
    )
    assert project.run(code=3)["groups"][0]["have"] == 40
    assert set(project.records(provenance=False)) == {"id", "colour", "size"}
    assert set(project.records().colour) <= set(things.colour)


def test_amounts_and_prices_may_be_in_the_campaigns_own_unit(shop):
    shop.edit('id = "id"', 'id = "id"\nunit = "seconds"\nsize = "size"')
    shop.edit("count = 20", 'count = "0.5 hours"')
    shop.edit("0.07", '"$3.60 per hour"')
    status = shop.run()
    bought = shop.records()
    assert Decimal(status["spent"]) == Decimal("0.001") * int(bought["size"].sum())
    assert 1800 <= status["groups"][1]["have"] == bought[bought.colour == "green"]["size"].sum() < 1900
    assert shop.records(exact=True).groupby("colour")["size"].sum().between(1800, 1899).all()


def test_a_media_record_is_its_content(project):
    for number in range(6):
        (project.folder / f"{number}.png").write_bytes(bytes([number % 4]))
    project.write(
        'budget = 9\ndata.media = "image"\nrequire = [{ count = 6 }]\nsources.a = { path = "a.csv", price = 1, shares = "learn" }',
        a_csv=pd.DataFrame({"image": [f"{number}.png" for number in range(7)]}),
    )
    source = project.run(code=3)["sources"][0]
    assert (source["kept"], source["duplicate"], source["rejected"]) == (4, 0, 1)


def test_a_users_own_sampler_plugs_in(shop):
    shop.write(mine_py="import acquire\nclass First(acquire.Sampler):\n    def choose(self):\n        return 0\n")
    shop.edit("budget = 100", 'budget = 100\nstrategy.sampler = "mine.py:First"')
    assert shop.run()["queries"] == shop.row("SELECT count(*) FROM orders")[0]


def test_a_campaign_of_counts_never_imports_torch(shop, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    process = shop.start("run", "--yes")
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert process.returncode == 0
    assert "duckdb" in imported
    assert not imported & {"torch", "sklearn", "matplotlib"}


@settings(max_examples=8)
@given(
    budget=st.decimals(0, 30, places=2),
    price=st.decimals(0, 1, places=5),
    terms=st.fixed_dictionaries(
        {}, optional={"fee": st.just("0.3"), "setup": st.just(2), "min_order": st.integers(1, 30), "cap": st.just(9)}
    ),
    sampler=st.sampled_from(["auto", "ratiocoll", "epsilon-greedy"]),
)
def test_the_budget_is_a_hard_cap_and_the_books_add_up(tmp_path_factory, budget, price, terms, sampler):
    rows = pd.DataFrame({"id": range(300), "colour": ["red", "red", "blue"] * 100})
    sources = {"a": {"path": rows[:200], "price": str(price), **terms}, "b": {"path": rows[150:], "price": "0.4"}}
    keys = {"budget": budget, "data": {"id": "id"}, "strategy": {"sampler": sampler}, "sources": sources}
    keys["require"] = [{"count": 25, "each": {"colour": ["red", "blue"]}}]
    campaign = Campaign(keys, ledger=tmp_path_factory.mktemp("cap") / "c.duckdb")
    status = campaign.run(yes=True)
    a, b = sorted(status["sources"], key=lambda source: source["source"])
    orders = len(campaign.sql("FROM orders WHERE source = 'a'"))
    assert Decimal(a["spent"]) == a["queries"] * price + orders * Decimal(terms.get("fee", 0)) + bool(
        orders
    ) * terms.get("setup", 0)
    assert Decimal(a["spent"]) <= terms.get("cap", budget)
    assert Decimal(status["spent"]) == Decimal(a["spent"]) + b["queries"] * Decimal("0.4") <= budget
    assert (status["state"] == "met") == all(group["have"] >= 25 for group in status["groups"])


def test_an_export_can_be_the_next_campaigns_owned_data(shop):
    shop.edit('id = "id"', "")
    first = shop.run()["queries"]
    shop.invoke("export", "--out", shop.folder / "owned.csv")
    (shop.folder / "campaign.duckdb").unlink()
    shop.edit("[data]", '[data]\nowned = "owned.csv"')
    shop.edit("count = 20", "count = 40")
    assert "its ledger was not found" in shop.refusal()
    shop.edit("[data]", "[data]\nafter = false")
    assert shop.run()["sources"][0]["duplicate"] == 0
    both = shop.records(owned=True, provenance=False)
    assert both.id.is_unique
    assert len(both) > first


def test_a_further_column_does_not_hide_a_copy_of_an_owned_record(project, things):
    things = things[:60].rename(columns={"id": "weight"})
    things.sample(frac=1, random_state=0).assign(vendor="a").to_parquet(project.folder / "a.parquet")
    campaign = 'budget = 99\ndata.owned = "owned.csv"\nrequire = [{ count = 70 }]\nsources.a = { path = "a.parquet", price = 1 }'
    assert project.write(campaign, owned_csv=things[:40]).run(code=3)["groups"][0]["have"] == 60


def test_an_hour_at_an_hourly_price_fits_that_budget(shop):
    shop.write(
        'budget = 12\ndata = { unit = "hours", size = "20 seconds" }\nrequire = [{ count = "1 hour" }]\n'
        'sources.a = { path = "shop.csv", price = "$12 per hour" }'
    )
    assert shop.run()["queries"] == 180


def test_a_cap_or_a_lowered_budget_is_named_as_the_reason(shop):
    shop.edit("price = 0.07", "price = 0.07\ncap = 3")
    assert "shop has a cap" in shop.run(code=3)["reason"]
    shop.edit("cap = 3", 'values.colour.vert = "green"')
    shop.edit("budget = 100", "budget = 1")
    output = shop.invoke("run", "--yes", code=3).output
    assert "budget does not cover" in output


@pytest.mark.parametrize(
    ("old", "new", "internal"),
    [
        ("count = 20", 'count = "1e30 records"', "needs["),
        ("budget = 100", "budget = 1e9", "Decimal("),
        ("count = 20", f'count = 20\nwhere = "{"size+" * 600}1 > 0"', "recursion"),
    ],
    ids=["count", "budget", "condition"],
)
def test_an_extreme_value_gets_a_plain_message(shop, old, new, internal):
    shop.edit(old, new)
    message = shop.refusal()
    assert "campaign.toml" in message
    assert internal not in message
