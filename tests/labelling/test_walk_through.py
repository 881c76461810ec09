import re
import shlex
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from acquire import Campaign
from acquire.cli import main

PAGE = Path(__file__).resolve().parents[2] / "docs" / "walk-throughs" / "label-your-records.md"


def test_the_digits_are_labelled_for_under_a_quarter_of_the_experts_price(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.S | re.M):
        if language == "python":
            exec(block, names)
        elif language == "toml":
            Path("campaign.toml").write_text(block)
        else:
            for line in block.splitlines():
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
                assert result.exit_code == (4 if "code 4" in line else 0), (line, result.output)
    status, labelled = Campaign().status(), pd.read_csv("labelled.csv", index_col="id")
    assert (status["state"], float(status["spent"]) < 195) == ("met", True)
    assert (labelled.digit == names["truth"]).mean() >= 0.98
    assert len(list(Path("expert").iterdir())) <= 5
