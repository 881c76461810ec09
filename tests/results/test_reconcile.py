import json
from decimal import Decimal

import pandas as pd
import pytest
from click.testing import CliRunner

from acquire import Campaign
from acquire.cli import main
from acquire.sources.testing import read_books


@pytest.fixture
def invoice(project):
    project.write("""
        budget = 200
        require = [{ count = 300 }]
        sources.v = { type = "acquire.sources.testing:FakeVendor", price = 0.125, timeouts = 0.3, max_order = 10 }
    """).run()
    return pd.DataFrame(
        {"Order ID": charge["key"], "Amount": charge["records"] * 0.125}
        for charge in read_books(project.folder / "books.sqlite")
    )


def test_an_invoice_settles_the_orders_in_doubt_to_the_cent(project, invoice):
    before = project.json("status")
    total = pd.DataFrame([{"Order ID": "Total", "Amount": invoice.Amount.sum()}])
    pd.concat([invoice, total]).to_csv(path := project.folder / "invoice.csv", sep=";", decimal=",", index=False)
    found = json.loads(CliRunner().invoke(main, ["reconcile", str(path), str(project.file), "--json"]).stdout)
    after = project.run()
    assert len(found["settled"]) == before["orders_in_doubt"] > after["orders_in_doubt"] == 0
    assert (found["difference"], found["differences"]) == ("0.00", [])
    assert Decimal(before["spent"]) > Decimal(after["spent"]) == Decimal(invoice.Amount.sum())
    assert Campaign(project.file).reconcile(invoice)["settled"] == []


def test_differences_are_listed_and_never_booked(project, invoice):
    campaign = Campaign(project.file)
    campaign.reconcile(invoice)
    spent = campaign.status()["spent"]
    sure = invoice[invoice["Order ID"].isin(campaign.sql("FROM orders WHERE state = 'delivered'").order_id)]
    wrong = pd.concat(
        [invoice.drop(sure.index[:2]), sure[1:2].assign(Amount=9), sure[2:3], sure[:1].assign(**{"Order ID": "other"})]
    )
    problems = {row["problem"] for row in campaign.reconcile(wrong)["differences"]}
    assert problems == {"not on the invoice", "another amount", "billed twice", "not in the ledger"}
    assert campaign.status()["spent"] == spent


def test_an_order_after_the_invoices_last_stays_in_doubt(project, invoice):
    campaign = Campaign(project.file)
    assert campaign.reconcile(invoice[:3])["in_doubt"]
    assert not campaign.reconcile(invoice[:3], complete=True, dry_run=True)["in_doubt"]
    assert campaign.status()["orders_in_doubt"]
