"""One person is one record, however the vendors write them."""

import pandas as pd
import pytest

TWO = """
budget = 100
data.id = "email"
require = [{ count = %d }]
sources.a = { path = "a.csv", price = 1 }
sources.b = { path = "b.csv", price = 2 }
"""


@pytest.mark.parametrize("theirs", ["Ann@Example.org ", "ANN@EXAMPLE.ORG", "ann @ example.org", "\xa0ann@example.org"])
def test_an_address_in_another_case_or_spacing_is_not_bought_again(project, theirs):
    project.write(TWO % 2, a_csv="email\nann@example.org\n", b_csv=pd.DataFrame({"email": [theirs, "bo@example.org"]}))
    assert project.run()["spent"] == "3.00"
    assert sorted(project.records().email) == ["ann@example.org", "bo@example.org"]
