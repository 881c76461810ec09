import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def main_of(name):
    return runpy.run_path(str(EXAMPLES / name / "run.py"))["main"]


@pytest.mark.slow
def test_a_torch_model_meets_its_target_on_bought_images(tmp_path):
    pytest.importorskip("torch")
    campaign = main_of("images-torch")(tmp_path)
    status, records = campaign.status(), campaign.records()
    assert status["state"] == "met"
    assert status["score"] >= 0.92
    assert 0 < len(records) < 1217
    assert all((tmp_path / path).is_file() for path in records["image"])


@pytest.mark.slow
def test_labels_chosen_by_entropy_beat_as_many_chosen_at_random(tmp_path):
    steps = main_of("active-learning")(tmp_path, seeds=2)
    assert steps["labelled"].tolist() == [100, 150, 200, 250] * 4
    accuracy = steps.pivot_table("accuracy", "seed", "method")
    assert (accuracy["entropy"] > accuracy["random"]).all()
