"""What a campaign file cannot mean is refused."""

import pytest

from acquire import Campaign
from acquire.core.errors import InputError

TEXT = 'budget = {budget}\ncurrency = "{currency}"\nrequire = [{{ count = 2 }}]\n[sources.a]\npath = "a.csv"\n{keys}'


@pytest.mark.parametrize(
    ("currency", "budget", "keys"),
    [
        ("VND", 9, 'price = "$0.10"'),
        ("EUR", '"$9"', "price = 1"),
        ("EUR", 9, 'price = 1\nfee = "$2"'),
        ("CAD", 9, 'price = "1 USD"'),
    ],
)
def test_dollars_are_refused_in_another_currency(project, currency, budget, keys):
    project.write(TEXT.format(budget=budget, currency=currency, keys=keys), a_csv="id\n1\n2\n")
    assert f"is in dollars, and the campaign's currency is {currency}" in project.refusal()


@pytest.mark.slow
def test_the_sign_may_stand_for_the_campaigns_own_dollar(project):
    project.write(TEXT.format(budget='"$9"', currency="CAD", keys='price = "$1"'), a_csv="id\n1\n2\n")
    assert project.run()["spent"] == "2.00"
    project.write(TEXT.format(budget=9, currency="EUR", keys="price = 1"))
    with pytest.raises(InputError, match="is in dollars"):
        Campaign(project.file).run(approve="$5")


def test_no_column_can_take_the_name_of_one_of_ours(shop):
    shop.run()
    shop.edit("price = 0.07", 'price = 0.07\nrename.size = "_record"')
    assert "acquire's own columns" in shop.refusal()
    assert "acquire's own columns" in shop.json("status")["notes"][-1]
