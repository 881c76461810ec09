from dataclasses import replace

import pytest
from click.testing import CliRunner

from acquire.strategies.samplers.constants import DEFAULTS
from studies import tune_sampler as tune


@pytest.mark.slow
def test_the_search_moves_a_bad_constant_back_and_leaves_an_idle_one(monkeypatch):
    monkeypatch.setattr(tune, "SITUATIONS", [("plain", "known")])
    wasteful = replace(DEFAULTS, sure_part=3.0)  # three times what every scenario needs
    found = tune.search(wasteful, ["sure_part", "sorted_doubt"], ["even"], pairs=20, seed=0, jobs=1)
    assert found == replace(DEFAULTS, sure_part=2.14)


def test_what_it_finds_is_judged_on_new_campaigns(monkeypatch):
    monkeypatch.setattr(tune, "SITUATIONS", [("plain", "known")])
    monkeypatch.setattr(tune, "DEFAULTS", replace(DEFAULTS, sure_part=3.0))
    said = CliRunner().invoke(tune.main, ["--table", "even", "--pairs", "8", "--jobs", "1", "sure_part"]).output
    assert "2.14" in said and "Put them in" in said
