"""The pages on `worth` and `forecast`, and two walk-throughs, are run, block by block."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from acquire.cli import main

DOCS = Path(__file__).resolve().parents[2] / "docs"


def run_page(page):
    """What each command printed, and the Python blocks' names. Each `text` block must open as its command's output."""
    printed, names, is_command = [], {}, False
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M):
        if language == "python":
            exec(block, names)
        elif language == "csv":
            Path("scores.csv").write_text(block)
        elif language == "toml":  # each replaces the campaign's table of the same name
            table = rf"^{re.escape(block.splitlines()[0])}\n(?:.+\n)*"
            campaign = Path("campaign.toml")
            campaign.write_text(re.sub(table, block, campaign.read_text(), count=1, flags=re.M))
        elif language == "sh":
            for line in block.splitlines():
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, (line, result.output)
                printed.append(result.stdout)
        elif language == "text" and is_command:
            shown, real = (re.sub(r"\d[\d,.]*", "#", text.splitlines()[0]) for text in (block, printed[-1]))
            assert shown == real  # but for the figures, which move with each change to a strategy
        is_command = language == "sh"
    return printed, names


@pytest.mark.slow
def test_the_walk_through_runs_and_its_forecast_comes_true(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (_, forecast), names = run_page("walk-throughs/is-more-data-worth-it.md")
    low, high = map(float, re.search(r"for the budget is about \S+ \((\S+) to (\S+)\)", forecast).groups())
    assert "Buy 800 more" in forecast
    assert low < names["measured"] < high
    assert Path("curve.png").exists()


def test_the_balanced_sample_is_exact_and_holds_no_flight_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, names = run_page("walk-throughs/balanced-sample.md")
    sample = names["pd"].read_csv("sample.csv")
    assert sample.origin.value_counts().to_dict() == {"EWR": 240, "JFK": 180, "LGA": 180}
    assert set(sample.dest_state.value_counts()) == {150}
    assert sample.id.is_unique and sample.dep_delay.max() < 1440 and sample._source.nunique() > 2


def test_the_reference_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, names = run_page("worth.md")
    assert len(printed) == 2 and names["found"].verdict == "yes"
