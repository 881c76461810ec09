import runpy
from pathlib import Path

import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "people-or-gpt" / "run.py"


@pytest.mark.slow
def test_a_models_labels_are_bought_beside_peoples_and_their_errors_are_seen(shared, tmp_path):
    table = pd.read_csv(shared / "data" / "labels" / "headlines.csv")
    table.rename(columns={"text": "headline", "gold": "Y", "llm_label": "Yhat (GPT4o)"}).to_csv(tmp_path / "public.csv")
    campaign = runpy.run_path(str(EXAMPLE))["main"](tmp_path / "public.csv", tmp_path / "work")
    cards = {source["source"]: source for source in campaign.status()["sources"]}
    low, high = cards["gpt"]["label_errors_interval"]
    assert 0 < low < (table.gold != table.llm_label).mean() < high
    assert cards["people"]["label_errors"] < cards["gpt"]["label_errors"]
    assert cards["gpt"]["kept"] and cards["people"]["kept"]
