import json

import pytest
from click.testing import CliRunner

from acquire.cli import main

POINTS = [(100, 0.702), (200, 0.761), (400, 0.808), (800, 0.851), (1600, 0.879), (3200, 0.901)]


def lines(header, row):
    return "\n".join([header, *(row(size, score) for size, score in POINTS)])


CLEAN = lines("size,accuracy", "{},{}".format)


@pytest.fixture
def forecast(tmp_path):
    def run(text, *options):
        (tmp_path / "scores.csv").write_text(text)
        return CliRunner().invoke(main, ["forecast", str(tmp_path / "scores.csv"), *map(str, options)])

    return run


def test_it_plans_backtests_and_plots(forecast, tmp_path):
    options = ["--target", "91%", "--price", "$5 per 10 images", "--rounds", 2]
    result = json.loads(forecast(CLEAN, *options, "--json", "--plot", tmp_path / "curve.png").stdout)
    (check,) = result["backtest"]
    assert check["low"] < check["measured"] == 0.901 < check["high"]
    assert result["plan"]["cost_low"] == result["plan"]["buy"][0] / 2
    assert 3200 < result["needed"]["even"][0] < result["needed"]["likely"][0]
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert forecast(CLEAN, *options).stdout.startswith(f"Buy {result['plan']['buy'][0]:,} more.")


def test_the_backtest_does_not_see_what_it_forecasts(forecast):
    clean, fallen = (
        json.loads(forecast(text, "--json").stdout)["backtest"][0] for text in (CLEAN, CLEAN.replace("0.901", "0.5"))
    )
    assert fallen == clean | {"measured": 0.5}


@pytest.mark.parametrize(
    "text",
    [
        lines("Val Acc;Train Size", lambda size, score: f"{score};{size}".replace(".", ",")),
        lines("seed,model,n,accuracy,accuracy_std", "7,tree,{},{},0.01".format),
        lines("rows,accuracy", lambda size, score: f"{size},{score:.1%}"),
    ],
)
def test_other_layouts_give_the_same_forecast(forecast, text):
    found, clean = (json.loads(forecast(each, "--json").stdout)["forecast"][0] for each in (text, CLEAN))
    assert found["score"] == pytest.approx(clean["score"])


def test_a_loss_over_fractional_sizes_in_another_unit_than_the_price(forecast):
    text = lines("hours,val_loss", lambda size, score: f"{size / 1000},{10 * (1 - score):.2f}")
    result = json.loads(forecast(text, "--target", 0.9, "--price", "$1 per minute", "--unit", "hours", "--json").stdout)
    assert result["metric"] == "loss"
    assert 0.5 < result["plan"]["buy"][0] < 20
    assert result["plan"]["cost"] == pytest.approx(60 * result["plan"]["buy"][0])


def test_several_pools(forecast, tmp_path):
    sizes = [(real, made) for real in (100, 200, 400, 800) for made in (500, 1000, 2000)]
    text = "\n".join(
        ["real,made,f1", *(f"{real},{made},{0.95 - 2 * (real + made / 50) ** -0.4}" for real, made in sizes)]
    )
    result = forecast(
        text, "--target", 0.83, "--price", 1, "--price", 1, "--at", "1600:2000", "--plot", tmp_path / "a.svg"
    )
    assert " real more." in result.stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("0.808", ""), [], '"accuracy" is missing in row 3'),
        (CLEAN.replace("0.", ""), [], "percentages as fractions"),
        (CLEAN, ["--target", 92], "percentages as fractions"),
        ("size,accuracy\n1,0.5\n2,0.6", [], "3 or more different sizes"),
        (lines("size,accuracy,loss", "{},{},1".format), [], "--score"),
        (lines("size,epochs,accuracy", "{},3,{}".format), [], "--size"),
        (CLEAN, ["--size", "sise"], 'Did you mean "size"'),
        (CLEAN, ["--target", 0.92, "--budget", 5], "--price"),
        (CLEAN, ["--target", 0.92, "--price", "$1 per hour"], "--unit"),
        (CLEAN, ["--at", "1:2"], "--at has 2"),
    ],
)
def test_bad_input_gets_one_message(forecast, text, options, message):
    result = forecast(text, *options)
    assert result.exit_code == 2
    assert message in result.stderr
