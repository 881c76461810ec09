"""Equal lines on two papers are two lines, and an invoice's total is no line."""

import pytest

from acquire import Campaign
from acquire.core.invoice import read_invoice

CREDIT = "invoice,date,description,amount\n{},2026-01-05,Credit for bad records,-5.00\n"


@pytest.fixture
def bought(project, things):
    text = 'budget = 100\ndata.id = "id"\nrequire = [{ count = 30 }]\nsources.shop = { path = "shop.csv", price = 2 }'
    project.write(text, shop_csv=things[:100]).run()
    project.read = lambda text: Campaign(project.write(bill_csv=text).file).reconcile(project.folder / "bill.csv")
    return project


@pytest.mark.parametrize(
    "paper",
    [
        CREDIT,
        pytest.param("date,description,amount\n{},Credit,-5.00\n", marks=pytest.mark.slow),
        pytest.param("Credit note no. {}\n\ndescription,amount\nCredit,-5.00\n", marks=pytest.mark.slow),
    ],
)
def test_equal_credit_notes_are_each_booked_once(bought, paper):
    for number in ("2026-01-05", "2026-02-07", "2026-01-05"):
        bought.read(paper.format(number))
    assert bought.json("status")["spent"] == "50.00"


@pytest.mark.slow
def test_a_credit_note_that_was_read_without_its_number_is_not_booked_again(bought):
    bought.read("description,amount\nCredit for bad records,-5.00\n")
    bought.read(CREDIT.format("CN-1"))
    assert bought.json("status")["spent"] == "55.00"
    bought.read(CREDIT.format("CN-2"))
    assert bought.json("status")["spent"] == "50.00"


@pytest.mark.slow
def test_an_order_that_a_later_invoice_bills_again_is_found(bought):
    lines = [f"{key},{count * 2}\n" for key, count in bought.rows("SELECT order_id, count FROM orders")]
    first, second = ("invoice no,order_id,amount\n" + "".join(f"{name},{line}" for line in lines) for name in "AB")
    assert bought.read(first)["agrees"]
    assert bought.read(first)["agrees"]
    assert {each["problem"] for each in bought.read(second)["differences"]} == {"billed twice"}
    assert bought.json("status")["spent"] == "60.00"


@pytest.mark.parametrize(
    ("header", "line", "invoiced"),
    [
        ("Invoice Number,SubTotal,Total,Item Name,Item Total", "INV-7,60.00,60.00,Records,{}", "60.00"),
        ("InvoiceNumber,Total,TaxTotal,Description,LineAmount,TaxAmount", "INV-7,66.00,6.00,Records,{},2.00", "66.00"),
        ("Total,Description,Position total", "60.00,Records,{}", "60.00"),
        ("Description,Quantity,Total", "Records,{},20.00", "60.00"),
    ],
)
def test_a_total_that_stands_on_every_line_counts_once(tmp_path, header, line, invoiced):
    (tmp_path / "bill.csv").write_text("\n".join([header, *map(line.format, ("5.00", "25.00", "30.00"))]))
    assert str(sum(line.amount for line in read_invoice(tmp_path / "bill.csv", "USD"))) == invoiced
