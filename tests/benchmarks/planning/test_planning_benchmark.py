import json

import numpy as np
import pytest
from click.testing import CliRunner

from acquire import InputError
from acquire.benchmarks.planning.campaigns import built_in_tables, campaign
from acquire.benchmarks.planning.protocols import cases, judge
from acquire.benchmarks.planning.tables import read_worlds
from acquire.benchmarks.planning.worlds import World
from acquire.cli.bench_planning import command

SIZES = np.geomspace(10, 10_000, 13).round()
PLUG_INS = """
from types import SimpleNamespace

def everything(sizes, scores, *, owned, limits, **terms):
    return SimpleNamespace(buy=limits - owned)

def nothing(sizes, scores, *, owned, **terms):
    return SimpleNamespace(buy=0 * owned)
"""


def bench(*options):
    result = CliRunner().invoke(command, ["--jobs", "1", "--json", *map(str, options)], catch_exceptions=False)
    return {(row["setting"], row["method"], row["figure"]): row for row in json.loads(result.stdout)["results"]}


@pytest.fixture
def plug_ins(tmp_path):
    (tmp_path / "rules.py").write_text(PLUG_INS)
    return [f"{tmp_path}/rules.py:{name}" for name in ("everything", "nothing")]


def test_regret_and_cost_ratio_by_hand(plug_ins):
    world = World("line", "accuracy", [SIZES], np.log10(SIZES) / 5)  # 0.6 at 1,000 records, 0.7 at 3,162
    case = next(case for case in cases([world], "regret", [1]) if case.target > 0.69 and case.penalty > 9000)
    everything, nothing = judge(case, plug_ins)
    assert (everything["failure"], nothing["failure"]) == (0, 1)
    assert everything["cost ratio"] == pytest.approx(9000 / 2162 - 1, rel=0.02)
    assert (everything["regret"], nothing["regret"]) == pytest.approx([1 - 2162 / 9000, 5 - 2162 / 9000], abs=0.005)


@pytest.mark.slow
def test_auto_has_less_regret_than_loc_and_than_rules_of_thumb(plug_ins, tmp_path):
    others = ["loc", "corrected", *plug_ins]
    rows = bench(
        "--repeats",
        4,
        "--rounds",
        3,
        "--plot",
        tmp_path / "a.png",
        *(f"--planner={name}" for name in ["auto", *others]),
    )
    assert all(rows["synthetic, 3 rounds", name, "regret"]["gap"] > 0 for name in others)
    assert (tmp_path / "a.png").stat().st_size > 5000


def test_loc_fails_less_often_than_one_regression_under_the_papers_protocol(tmp_path):
    path = tmp_path / "curves.csv"
    lines = [f"{power},{size},{0.9 - 1.2 * size**-power}" for power in (0.2, 0.25, 0.3) for size in SIZES]
    path.write_text("\n".join(["curve,size,accuracy", *lines]))
    rows = bench(path, "--protocol", "paper", "--rounds", 3, "--planner", "loc", "--planner", "regression")
    assert rows["curves, 3 rounds", "regression", "failure"]["gap"] > 0.5


def test_a_table_holds_curves_and_surfaces_and_a_gap_is_refused(tmp_path):
    path = tmp_path / "curves.csv"
    rows = ["curve,q1,q2,score", "a,1,,0.1", "a,2,,0.2", "a,2,,0.4", "b,1,1,0.1", "b,1,5,0.2", "b,3,5,0.4", "b,3,1,0.3"]
    path.write_text("\n".join(rows))
    curve, surface = read_worlds(path)
    assert curve.scores == pytest.approx([0.1, 0.3])
    assert surface.scores.tolist() == [[0.1, 0.2], [0.3, 0.4]]
    assert [world.name for world in read_worlds(path, leave_out="a")] == ["b"]
    path.write_text("\n".join(rows[:-1]))
    with pytest.raises(InputError, match=r'curve "b".*every combination'):
        read_worlds(path)


@pytest.mark.slow
def test_real_campaigns_are_judged_beside_doubling(plug_ins):
    nothing, doubling, auto = campaign(built_in_tables()[0], 1, 0, [plug_ins[1], "doubling", "auto"], {}, None)
    assert (nothing["met"], nothing["spent"]) == (False, 0)
    assert doubling["met"]
    assert auto["met"]
    assert 0 < auto["least"] <= min(auto["spent"], doubling["spent"])
    assert 0 < auto["promised"] <= 1


@pytest.mark.slow
def test_doubling_spends_the_budget_on_a_target_out_of_reach(tmp_path):
    rows = bench("--protocol", "campaigns", "--repeats", 2, "--planner", "doubling", "--plot", tmp_path / "a.png")
    assert rows["one source", "doubling", "spent out of reach"]["mean"] == 1
    assert (tmp_path / "a.png").stat().st_size > 5000


def test_autos_intervals_hold_where_the_bootstraps_do_not():
    rows = bench("--protocol", "forecast", "--repeats", 20, "--planner", "auto", "--planner", "loc")
    assert rows["synthetic", "auto", "coverage"]["mean"] > 0.8 > rows["synthetic", "loc", "coverage"]["mean"]
    assert rows["synthetic", "loc", "pinball"]["gap_low"] > 0
