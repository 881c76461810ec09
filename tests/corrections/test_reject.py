"""Deliveries can be judged: rejected, owed back, accepted again and corrected."""

from decimal import Decimal

import pandas as pd
import pytest

from acquire import Campaign, InputError


@pytest.fixture
def clips(project):
    """Ten of twenty clips are bought at $10, from a vendor who refunds."""
    project.write(
        """
        budget = 200
        data = { id = "id", accept = "snr > 0" }
        require = [{ count = 10 }]
        sources.studio = { path = "clips.csv", price = 10, refunds = true, max_order = 5, rename = { ref = "id" } }
        """,
        clips_csv=pd.DataFrame({"ref": [f"c{n}" for n in range(20)], "snr": range(1, 21)}),
    )
    project.campaign = Campaign(project.file)
    project.campaign.run(yes=True)
    project.bought = project.records()
    return project


def test_rejected_records_are_owed_back_and_replaced_and_that_can_be_undone(clips):
    worst = clips.bought.snr.nsmallest(3).max()
    clips.invoke("reject", "--where", f"snr <= {worst}", code=4)
    assert clips.json("status")["spent"] == "100.00"
    said = clips.invoke("reject", "--where", f"snr <= {worst}", "--reason", "hiss", "--yes").stdout
    assert said == "Rejected 3 records from studio.\n$30.00 is owed back.\n"
    status = clips.json("status")
    assert (status["state"], status["spent"], status["groups"][0]["have"]) == ("waiting", "70.00", 7)
    assert clips.rows("SELECT reason, count(*) FROM rejections GROUP BY ALL") == [("hiss", 3)]
    assert clips.campaign.reconcile([{"source": "studio", "amount": 70}])["agrees"]
    assert clips.run()["spent"] == "100.00"
    assert len(clips.records()) == 10 and clips.row("SELECT count(DISTINCT id) FROM records") == (13,)
    clips.edit("budget = 200", "budget = 120")
    assert "pass the budget by $10.00" in clips.invoke("reject", "--where", "true", "--undo", "--yes", code=2).stderr
    clips.edit("budget = 120", "budget = 130")
    assert clips.campaign.reject(where="true", undo=True)["refund"] == "-30.00"
    assert len(clips.records()) == 13


@pytest.mark.slow
def test_an_order_is_rejected_once_and_without_refunds_stays_paid(acme):
    project = acme(settings="max_order = 20")
    spent, (key, count) = project.run()["spent"], project.rows("SELECT order_id, count FROM orders")[0]
    assert project.json("reject", "--order", key.upper(), "--yes")["records"] == count
    assert not Campaign(project.file).reject(order=key)["changed"]
    assert project.json("status")["spent"] == spent
    assert Decimal(project.run()["spent"]) > Decimal(spent)


def test_a_reviewers_file_names_records_in_many_ways_and_bad_input_changes_nothing(clips):
    ids, numbers = clips.bought.id.tolist(), clips.bought._record.tolist()

    def rejected(review, **options):
        seen = []
        clips.campaign.reject(review=pd.DataFrame(review), confirm=lambda found: seen.append(found), **options)
        return seen[0]["records"]

    assert rejected({"Ref": ids[:2]}) == rejected({"_record": numbers[:2]}) == 2
    assert rejected(clips.bought.assign(verdict=["Reject"] * 4 + ["OK"] * 6)) == 4
    marked = clips.bought.assign(usable=["no"] + ["yes"] * 9)
    assert rejected(marked, where="usable = 'no'") == 1
    graded = {"id": ids[:2], "grade": ["ok", "too noisy"]}
    for review, words in [
        (marked, "usable"),
        (graded, "grade"),
        ({"id": [ids[0], "c99"]}, "c99"),
        ({"clip": ids}, "needs id or _record"),
    ]:
        with pytest.raises(InputError, match=words):
            rejected(review)
    with pytest.raises(InputError, match='Did you mean "snr"'):
        clips.campaign.reject(where="snrr < 5")
    assert clips.row("SELECT count(*) FROM reviews") == (0,)
    clips.write(review_csv=f"id,reason\n{ids[0]},clipped\n{ids[1]},=echo\n")
    clips.invoke("reject", "--from", clips.folder / "review.csv", "--yes")
    assert clips.rows("SELECT reason FROM rejections ORDER BY 1") == [("=echo",), ("clipped",)]


def test_an_edit_that_rejects_is_owed_back_once_though_a_credit_note_came_first(clips):
    worst = clips.bought.loc[clips.bought.snr.idxmin()]
    clips.edit("snr > 0", f"snr > {worst.snr}")
    assert clips.json("status")["spent"] == "90.00"
    clips.edit(f"snr > {worst.snr}", "snr > 0")
    assert clips.json("status")["spent"] == "100.00"
    clips.campaign.reconcile([{"order_id": worst._order, "amount": -10}])
    clips.campaign.reject(where=f"id = '{worst.id}'")
    assert clips.json("status")["spent"] == "90.00"


@pytest.fixture
def agency(project):
    project.write(
        """
        budget = 500
        data.id = "id"
        require = [{ count = 5, each.sex = ["F"] }]
        [sources.agency]
        type = "folder"
        path = "orders"
        price = 5
        premium = 0
        refunds = true
        settle = 0
        max_order = 5
        """
    ).run(code=4)
    project.order = next(project.folder.glob("orders/*/"))
    return project


def test_records_of_another_group_are_not_paid_for_until_an_edit_shows_that_they_fit(agency):
    (agency.order / "part.csv").write_text("id,sex\n1,F\n2,M\n3,M\n4,W\n")
    assert agency.json("run", "--approve", 0, code=4)["spent"] == "5.00"
    assert agency.rows("SELECT reason, count(*) FROM rejections GROUP BY ALL") == [("group", 3)]
    agency.edit("settle = 0", 'settle = 0\nvalues.sex = { W = "F" }')
    assert agency.json("status")["spent"] == "10.00"


@pytest.mark.parametrize("first", ["1,F,30\n2,F,300\n", "1,F,30\n2,F,300\n3,F,3\n4,F,4\n5,F,5\n"], ids=["open", "full"])
def test_a_corrected_row_replaces_the_old_and_is_paid_for_once(agency, first):
    campaign, count = Campaign(agency.file), first.count("\n")
    (agency.order / "a.csv").write_text(f"id,sex,age\n{first}")
    campaign.run(approve=0)
    campaign.reject(where="age > 120")
    (agency.order / "b.csv").write_text("id,sex,age\n2,F,31\n")
    status = campaign.run(approve=0)
    assert (Decimal(status["spent"]), status["queries"]) == (5 * count, count)
    assert agency.records().age.tolist()[:2] == [30, 31]
    campaign.run(approve=0)
    assert agency.row("SELECT count(*) FROM events WHERE event = 'corrected'") == (1,)


def test_cancelling_one_order_keeps_the_vendor_and_needs_no_other_source(agency):
    before = agency.file.read_text()
    other = '[sources.shop]\npath = "gone.csv"\nprice = 9\n[sources.api]\ntype = "panel.py:P"\nprice = 9\nkey = "${UNSET_KEY}"'
    agency.file.write_text(f"{before}\n{other}")
    assert agency.json("cancel", "--order", agency.order.name, "--yes")["freed"] == "25.00"
    agency.file.write_text(before)
    (again,) = agency.run(code=4)["open_orders"]
    assert again["order_id"] != agency.order.name
    agency.invoke("cancel", "--order", again["order_id"], "--yes")
    assert agency.run(code=4)["committed"] == "25.00"
