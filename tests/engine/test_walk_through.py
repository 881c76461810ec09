import pandas as pd
import pytest

from acquire import Campaign
from tests.walk_throughs import follow


@pytest.mark.slow
def test_the_best_model_for_500(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("best-model-for-500")
    assert Campaign("campaign.toml").status()["score"] > 0.95
    assert set(pd.read_csv("training.csv")._source) == {"people", "model"}
    assert (pd.read_csv("claims.csv")._source == "bargain").mean() > 0.7
