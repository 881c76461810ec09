from pathlib import Path

import pandas as pd

from acquire import Campaign
from tests.walk_throughs import follow


def test_the_digits_are_labelled_for_under_a_quarter_of_the_experts_price(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = follow("label-your-records")
    status, labelled = Campaign().status(), pd.read_csv("labelled.csv", index_col="id")
    assert (status["state"], float(status["spent"]) < 195) == ("met", True)
    assert (labelled.digit == names["truth"]).mean() >= 0.98
    assert len(list(Path("expert").iterdir())) <= 5
