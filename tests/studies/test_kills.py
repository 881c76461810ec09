import sqlite3

import pytest

from studies.kills import Audit, Broken, kill_campaigns


def test_runs_that_are_killed_never_pay_twice_and_the_audit_would_notice(tmp_path):
    totals = kill_campaigns(kills=10, seed=1, folder=tmp_path, shares={"pages": 1})
    assert totals["kills"] == 10
    assert totals["labels"] > 0

    (tmp_path / "0/trainer.log").write_text("100\n")
    with pytest.raises(Broken, match=r"booked before it began|within the budget"):
        Audit(tmp_path / "0/campaign.toml").check(is_over=True)
    with sqlite3.connect(tmp_path / "0/books.sqlite") as books:
        books.execute("INSERT INTO charges SELECT * FROM charges LIMIT 1")
    with pytest.raises(Broken, match="charged twice"):
        Audit(tmp_path / "0/campaign.toml").check(is_over=True)
