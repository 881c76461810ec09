"""While a run waits for an agency, colleagues use the ledger."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from acquire import AcquireError, Campaign
from acquire.reports import status

CAMPAIGN = """
budget = 100
data.id = "id"
require = [{ count = 10 }]
sources.agency = { type = "folder", path = "orders", price = 1, settle = 0, max_order = 10, lead_time = "2 days" }
"""


@pytest.fixture
def waiting(project, monkeypatch):
    """Begins a run that waits, and gives the colleague's campaign once the first order is open."""
    monkeypatch.setattr("acquire.engine.orders.dispatcher.LONGEST_BETWEEN_POLLS", 0.4)
    campaign = Campaign(project.write(CAMPAIGN).file)

    def until(is_so):
        while not (project.folder / "campaign.waiting").exists() or not is_so(found := campaign.status()):
            assert not project.running.done(), project.running.result()
            time.sleep(0.1)
        return found

    def begin(**approval):
        project.running = pool.submit(Campaign(project.file).run, wait=True, **approval)
        until(lambda found: found["open_orders"])
        return campaign

    project.until = until
    with ThreadPoolExecutor(1) as pool:
        yield begin
        project.file.write_text(f"{CAMPAIGN}\n# an edit ends the wait")


def deliver(project, ids):
    (order,) = Campaign(project.file).status()["open_orders"]
    (project.folder / "part").write_text("id\n" + "".join(f"{each}\n" for each in ids))
    (project.folder / "part").rename(project.folder / "orders" / order["order_id"] / f"{ids[0]}.csv")
    return order["order_id"]


def test_they_read_reject_and_cancel_and_the_run_goes_on_within_its_approval(project, waiting):
    campaign = waiting(approve=11)
    key = deliver(project, range(4))
    assert project.until(lambda found: found["queries"] == 4)["state"] == "running"
    assert campaign.export(project.folder / "out.csv")["records"] == 4
    campaign.report(project.folder / "report.html")
    assert campaign.query("SELECT count(*) FROM queries")[1] == [(4,)]
    with pytest.raises(AcquireError, match="in progress"):
        campaign.run(yes=True)
    campaign.cancel(order=key)
    project.until(lambda found: found["committed"] == "6.00")
    assert campaign.reject(where="id < 2")["records"] == 2
    deliver(project, range(4, 10))
    project.until(lambda found: (found["spent"], found["committed"]) == ("10.00", "1.00"))
    deliver(project, [10])
    ended = project.running.result()
    assert (ended["spent"], ended["groups"][0]["have"]) == ("11.00", 9)
    assert "approval" in ended["reason"]
    assert campaign.status()["state"] == "waiting"


def test_an_edit_ends_the_wait_since_it_was_not_approved(project, waiting):
    waiting(yes=True)
    project.edit("count = 10", "count = 50")
    ended = project.running.result()
    assert (ended["state"], ended["committed"], ended["groups"][0]["need"]) == ("waiting", "10.00", 50)
    assert "edited" in ended["reason"]


def test_an_order_shows_as_late_once_its_day_has_passed(project, monkeypatch):
    assert [order["late"] for order in project.write(CAMPAIGN).run(code=4)["open_orders"]] == [False]

    class Later(datetime):
        @classmethod
        def now(cls, _):
            return datetime.now(UTC) + timedelta(days=3)

    monkeypatch.setattr(status, "datetime", Later)
    assert project.invoke("status").stdout.rstrip().endswith("late")
