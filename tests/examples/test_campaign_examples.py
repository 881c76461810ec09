import runpy
from decimal import Decimal
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def run(name, folder):
    return runpy.run_path(str(EXAMPLES / name / "run.py"))["main"](folder)


def test_real_plus_synthetic(tmp_path):
    campaign = run("real-and-synthetic", tmp_path)
    assert campaign.status()["state"] == "met"
    assert set(campaign.records(all=True).groupby(["_source", "_kind"]).groups) == {
        ("real", "labelled"),
        ("generated", "synthetic"),
    }


@pytest.mark.slow
def test_human_plus_autolabelled(tmp_path):
    campaign, plan = run("autolabelled", tmp_path)
    chances = {way["only"]: way["chance"] for way in plan["alternatives"]}
    assert chances["human"] > chances["auto"]
    assert campaign.status()["state"] == "met"
    by_model = campaign.records(all=True).query("_kind == 'autolabelled'").dropna(subset="digit")
    assert by_model._labelled_by.str.startswith("model ").all()
    assert by_model._confidence.min() >= 0.6


def test_a_long_tail_class(tmp_path):
    status = run("long-tail", tmp_path).status()
    assert status["state"] == "met"
    assert status["group_scores"][0]["score"] >= 0.75


@pytest.mark.slow
def test_a_manual_campaign_in_tokens(tmp_path):
    campaign = run("manual-tokens", tmp_path)
    status = campaign.status()
    assert status["state"] == "met"
    assert Decimal(status["spent"]) == Decimal("0.000008") * int(campaign.records(all=True).tokens.sum()) > 0
