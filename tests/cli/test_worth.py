import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from acquire.cli import main

RIDGE = ["--estimator", "sklearn.linear_model.Ridge", "--param", "alpha=0.5"]


@pytest.fixture
def houses(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 10, size=(100, 12)).round(2)).add_prefix("x")
    table = table.assign(**{"Price $^$": (table.sum(axis=1) + random.normal(scale=9, size=100)).round(2)})
    table.to_csv(tmp_path / "houses.csv", index=False)
    table.to_csv(tmp_path / "european.csv", index=False, sep=";", decimal=",")
    table.astype(object).assign(x0=["unknown", *table.x0[1:]]).to_csv(tmp_path / "stray.csv", index=False)
    return tmp_path / "houses.csv"


def worth(path, *options):
    return CliRunner().invoke(main, ["worth", str(path), "--label", "price $^$", *RIDGE, *map(str, options)])


def test_the_answer_leads_and_a_chart_and_a_plot_follow(houses):
    result = worth(houses, "--price", "$2", "--plot", houses.with_suffix(".png"))
    assert result.exit_code == 0, result.output
    assert result.stdout.startswith("Yes: more data is likely to help.")
    assert sum("|" in line for line in result.stdout.splitlines()) == 8 + 3
    assert "10x = 1,000" in result.stdout
    assert houses.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_json_has_exact_money_and_is_the_same_for_a_european_file(houses):
    found = json.loads(worth(houses, "--json", "--price", "0.1").stdout)
    assert Decimal(found["next_point"]["cost"]) == Decimal("0.1") * found["next_point"]["records"]
    european = worth(houses.with_name("european.csv"), "--json", "--price", "0.1", "--decimal", ",")
    assert json.loads(european.stdout) == found


def test_a_stray_word_does_not_turn_numbers_into_categories(houses):
    clean, stray = (json.loads(worth(houses.with_name(name), "--json").stdout) for name in ("houses.csv", "stray.csv"))
    assert stray["now"]["score"] == pytest.approx(clean["now"]["score"], rel=0.1)
    assert '"unknown"' in stray["notes"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--plot", "a.doc"], "must be a .png"), (["--param", "alpha"], "needs a value"), (["--group", "x"], "no column")],
)
def test_bad_options_exit_2(houses, options, message):
    result = worth(houses, *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_another_spelling_is_not_another_class(tmp_path):
    rows = ["north,Yes", "south,no"] * 30 + ["North ,YES", "SOUTH, no", "south,?"]
    (tmp_path / "a.csv").write_text("\n".join(["side,answer", *rows]))
    options = ["--label", "answer", "--estimator", "sklearn.naive_bayes.BernoulliNB", "--json"]
    found = json.loads(CliRunner().invoke(main, ["worth", str(tmp_path / "a.csv"), *options]).stdout)
    assert (found["rows"], found["curve"][-1]["score"]) == (62, 1)
