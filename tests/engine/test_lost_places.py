"""The books stay right when a vendor forgets its cursor, and when a ledger is put back from a backup."""

from decimal import Decimal

import pytest

COUNT = 'budget = %d\ndata.id = "id"\nrequire = [{ count = %d }]\n'
RELEASES = """
import os, acquire

class Vendor(acquire.Source):
    def fetch(self, order):
        release, start = order.cursor or (os.environ["RELEASE"], 0)
        if release != os.environ["RELEASE"]:
            raise acquire.CursorExpired
        return acquire.Delivery([{"id": start + n} for n in range(order.count)], cursor=[release, start + order.count])
"""


@pytest.mark.slow
@pytest.mark.parametrize("approvals", [[], ["100"]])
def test_passing_the_repeats_of_an_expired_cursor_ends_in_no_large_order(project, monkeypatch, approvals):
    vendor = 'sources.v = { type = "v.py:Vendor", price = 0.25 }'
    monkeypatch.setenv("RELEASE", "may")
    project.write(COUNT % (1000, 1000) + vendor, v_py=RELEASES).run()
    monkeypatch.setenv("RELEASE", "june")
    project.write(COUNT % (1000, 1010) + vendor)
    for amount in approvals:
        project.invoke("run", "--approve", amount, code=4)
    assert project.run()["sources"][0]["surplus"] <= 10


def restored_after(project, *edit):
    ledger = project.folder / "campaign.duckdb"
    backup = ledger.read_bytes()
    project.edit(*edit)
    status, records = project.run(), project.records()
    ledger.write_bytes(backup)
    return status, records


@pytest.mark.slow
def test_status_counts_the_orders_that_an_older_copy_lacks(acme):
    (project := acme()).run()
    later, _ = restored_after(project, "count = 40", "count = 80")
    status = project.json("status")
    assert Decimal(status["spent"]) + Decimal(status["committed"]) == Decimal(later["spent"])
    assert "older copy" in status["notes"][0]
    assert not project.run()["notes"]


def test_the_rows_that_a_file_has_sold_since_are_taken_again(project, things):
    shop = 'sources.shop = { path = "shop.csv", price = 1 }\n'
    project.write(COUNT % (100, 50) + shop, shop_csv=things[:999], cheap_csv=things[999:]).run()
    _, records = restored_after(project, "count = 50", "count = 100")
    assert project.json("status")["committed"] == "50.00"
    status = project.write(project.file.read_text() + 'sources.cheap = { path = "cheap.csv", price = 0.9 }').run()
    assert (status["spent"], status["committed"], status["notes"]) == ("100.00", "0.00", [])
    assert set(project.records().id) == set(records.id)


@pytest.mark.slow
def test_paid_training_runs_since_the_backup_are_booked(project, things):
    project.write(
        """
        budget = 30
        data = { id = "id", label = "colour", owned = "mine.csv" }
        goal.target = 0.5
        model = { type = "python", function = "train.py:fit", jobs = 1, run_cost = 1, version = "1" }
        sources.shop = { path = "shop.csv", price = 0.1 }
        """,
        train_py='def fit(train):\n    open("trained", "a").write("x")\n    return 0.9',
        mine_csv=things[:200],
        shop_csv=things[200:],
    ).run()
    restored_after(project, 'version = "1"', 'version = "2"')
    assert Decimal(project.run()["spent"]) == len((project.folder / "trained").read_text())
