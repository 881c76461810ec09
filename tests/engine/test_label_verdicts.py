"""What is said of a source's labels stays true of the records that are exported."""

import numpy as np
import pandas as pd
import pytest

CAMPAIGN = """
budget = 10
data = { id = "id", label = "y", owned = "owned.csv", validation = "test.csv" }
goal.rounds = 1
model = { estimator = "sklearn.linear_model.RidgeClassifier", jobs = 1 }
sources.shop = { path = "shop.csv", price = 0.1 }
"""


def halves(start, count):
    x, z = np.random.default_rng(start).normal(size=(2, count))
    return pd.DataFrame({"id": range(start, start + count), "x": x, "z": z, "y": (x + z > 0).astype(int)})


@pytest.fixture
def swapped(project):
    shop = halves(1000, 100)
    files = {"owned_csv": halves(0, 20), "test_csv": halves(100, 200), "shop_csv": shop.assign(y=1 - shop.y)}
    return project.write(CAMPAIGN + "require = [{ count = 100 }]", **files)


def test_junk_that_a_count_needs_is_not_called_set_aside_and_an_edit_ends_the_claims(swapped):
    said = " ".join(swapped.run()["warnings"])
    assert "80 of its records are still trained on and exported" in said
    assert len(swapped.records()) == 80
    assert swapped.row("SELECT count(*) FROM doubtful_labels") > (60,)
    swapped.edit("price = 0.1", "price = 0.1, values.y = { 0 = 1, 1 = 0 }")
    assert swapped.json("export", "--doubtful", "--out", swapped.folder / "claims.csv")["records"] < 5
