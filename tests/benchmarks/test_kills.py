import sqlite3

import pytest

from acquire.benchmarks.kills import Broken, audit, kill_campaigns


def test_runs_that_are_killed_never_pay_twice_and_the_audit_would_notice(tmp_path):
    totals = kill_campaigns(kills=36, seed=1, folder=tmp_path)
    assert totals["kills"] == 36
    assert totals["orders in doubt"] > 0

    with sqlite3.connect(tmp_path / "0/books.sqlite") as books:
        books.execute("INSERT INTO charges SELECT * FROM charges LIMIT 1")
    with pytest.raises(Broken, match="charged twice"):
        audit(tmp_path / "0/campaign.toml", set(), is_over=True)
