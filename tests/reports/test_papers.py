"""The quote and the report as papers to send on."""

import re
from datetime import timedelta

import pandas as pd
import pytest

from acquire.ledger.database import now
from acquire.reports import report, words
from acquire.reports.page import Cents

CAMPAIGN = """
budget = 100
data.id = "id"
require = [{ count = 30, each.sex = ["Female", "Male"] }]
sources.shop = { path = "shop.csv", price = 0.123456789, licence = "CC <b>BY</b>", expires = 2001-01-01 }
sources.agency = { type = "folder", path = "orders", price = 1.5, lead_time = "5 days", accept = "consent" }
"""


@pytest.fixture
def survey(project):
    def page():
        project.invoke("report", "--out", project.folder / "page.html")
        return (project.folder / "page.html").read_text().partition("</style>")[2]

    project.page = page
    return project.write(CAMPAIGN, shop_csv=pd.DataFrame({"id": range(21), "sex": "Female"}))


def test_before_the_first_run_the_report_is_a_quote_and_spends_nothing(survey):
    page, quote = survey.page(), survey.json("plan")
    assert re.search(rf"<h1>Quote: (about )?\${quote['cost']}</h1>", page)
    for text in ("Signature", "sex=Male", "agency", "CC &lt;b&gt;BY", "expired", "consent"):
        assert text in page
    assert survey.json("status")["state"] == "new"
    assert not list(survey.folder.glob("orders/*"))


def test_the_report_has_open_orders_cents_and_nothing_to_type(survey, monkeypatch):
    status = survey.run(code=4)
    assert "--wait" in status["reason"] and status["spent"] == "2.592592569"
    page = survey.page()
    assert "Waiting: $2.59 of $100.00" in page and "Open orders" in page and ">late<" not in page
    assert all(key in page for (key,) in survey.rows("SELECT order_id FROM orders WHERE state = 'open'"))
    assert not re.search(r"--[a-z]|`|\$[\d,]+\.\d{3}", page)
    monkeypatch.setattr(report, "now", lambda: now() + timedelta(days=6))
    assert ">late<" in survey.page()


def test_a_message_keeps_its_facts_on_paper():
    said = "a.b has 3 of 4 (cost €1,131.443888893). Run it again later, pass --wait, or `acquire cancel`. 5 are short."
    assert Cents("EUR").on_paper(said) == "a.b has 3 of 4 (cost €1,131.44). 5 are short."


def test_a_round_of_a_quote_is_worded_like_the_quote():
    assert words.purchase({"round": 2, "pools": [{"pool": "shop", "buy": 1200, "amount": None}]}) == "1,200 of shop"
