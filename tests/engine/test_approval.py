"""An approval covers what was approved, in that run alone."""

import pytest

from acquire import Campaign, InputError, Watcher


@pytest.fixture
def agency_and_shop(project, things):
    """An order of $50 is open at the agency, and the shop is dearer."""
    project.write(
        """
        budget = 200
        data.id = "id"
        require = [{ count = 50 }]
        sources.agency = { type = "folder", path = "orders", price = 1, settle = 0, trial = false, max_order = 50 }
        sources.shop = { path = "shop.csv", price = 2 }
        """,
        shop_csv=things,
    )
    assert project.json("run", "--approve", "50", code=4)["committed"] == "50.00"
    return project


@pytest.mark.parametrize("amount", [0, 7])
def test_money_that_an_earlier_order_frees_is_not_approved(agency_and_shop, amount):
    project = agency_and_shop
    (next((project.folder / "orders").glob("*/")) / "CLOSED").touch()
    status = project.json("run", "--approve", amount, code=4)
    assert amount - 2 < float(status["spent"]) + float(status["committed"]) <= amount


def test_yes_covers_it(agency_and_shop):
    project = agency_and_shop
    project.edit("budget = 200", "budget = 100")
    project.edit("max_order = 50", "max_order = 50, exclude = true")
    (next((project.folder / "orders").glob("*/")) / "CLOSED").touch()
    assert project.run()["spent"] == "100.00"


@pytest.mark.parametrize("yes", [10, 1, 0.5, "no"])
def test_an_amount_in_the_place_of_yes_is_refused(shop, yes):
    with pytest.raises(InputError, match="approve=AMOUNT"):
        Campaign(shop.file).run(yes)
    assert shop.json("status")["spent"] == "0.00"


def test_true_is_no_amount(shop):
    with pytest.raises(InputError, match="not an amount"):
        Campaign(shop.file).run(approve=True)


def test_yes_overrules_neither_a_refusal_nor_an_amount(shop):
    assert Campaign(shop.file).run(yes=True, approve=lambda most, quote: False)["spent"] == "0.00"
    assert 0 < float(Campaign(shop.file).run(yes=True, approve=1)["spent"]) <= 1


@pytest.mark.parametrize("answer", ["no", 5])
def test_only_true_is_a_yes(shop, answer):
    with pytest.raises(InputError, match="True or False"):
        Campaign(shop.file).run(approve=lambda most, quote: answer)
    assert shop.json("status")["spent"] == "0.00"


def test_a_watcher_does_not_carry_an_approval_into_the_next_run(shop):
    watcher, campaign = Watcher(), Campaign(shop.file)
    spent = campaign.run(approve=lambda most, quote: True, watcher=watcher)["spent"]
    shop.edit("count = 20", "count = 40")
    assert campaign.run(watcher=watcher)["spent"] == spent
