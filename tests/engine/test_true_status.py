"""`status` and the view `records` are true, or say that they cannot be."""

import json

import duckdb
import pytest

from acquire import Campaign
from acquire.core.errors import AcquireError
from acquire.reports import status


def test_while_another_program_has_the_ledger_status_is_an_error(shop):
    shop.run()
    (shop.folder / "campaign.status.json").write_text(json.dumps({"spent": "0.00"}))  # as a killed run leaves it
    with duckdb.connect(str(shop.folder / "campaign.duckdb")):
        assert "Another program has" in shop.invoke("status", code=1).stderr


def test_after_a_kill_the_last_summary_is_not_shown_as_the_status(shop, monkeypatch):
    spent, ledger = shop.run()["spent"], shop.folder / "campaign.duckdb"
    monkeypatch.setattr(status, "LONGEST_START", 0)
    with status.writing_in_view(ledger) as opened:
        assert Campaign(shop.file).status()["spent"] == spent
        opened.rows("INSERT INTO charges VALUES (now(), 'shop', NULL, 'fee', 1)")
    with status.writing_in_view(ledger), pytest.raises(AcquireError, match="only starting"):
        Campaign(shop.file).status()


def test_a_text_files_decimals_are_numbers_in_the_view_and_codes_are_not(project):
    project.write(
        'budget = 9\ndata.id = "id"\nrequire = [{ count = 4 }]\nsources.a = { path = "a.csv", price = 1 }',
        a_csv="id,v,code\n1,9.5,01.5\n2,10.25,2.0\n3,100.0,3.0\n4,NA,4.0\n",
    ).run()
    assert project.row("SELECT min(v), max(v), count(v), min(code) FROM records") == (9.5, 100, 3, "01.5")
    assert project.row("SELECT v FROM delivered WHERE id = 3") == ("100.0",)
