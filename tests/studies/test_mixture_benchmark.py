import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from studies.mixtures import command

REGMIX = Path(__file__).resolve().parents[3] / "shared/data/mixtures/regmix.csv"
OPTIONS = ["--pools", "n_", "--scores", "loss", "--metric", "loss", "--jobs", "1"]


@pytest.mark.skipif(not REGMIX.exists(), reason="RegMix's runs are not in the repository")
def test_real_mixtures_are_ranked_better_than_by_ridge_or_lightgbm():
    result = CliRunner().invoke(command, [str(REGMIX), *OPTIONS, "--by", "setting", "--repeats", "4", "--json"])
    rows = [row for row in json.loads(result.output)["results"] if row["figure"] == "rank error"]
    assert len(rows) == 9
    assert all(row["gap"] > 0 for row in rows if row["method"] != "auto")


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "has 2 runs"), (["--pools", "size"], 'begins with "size"'), (["--by", "model"], 'no column "model"')],
)
def test_a_table_that_cannot_be_judged_gets_a_message(tmp_path, options, message):
    (tmp_path / "runs.csv").write_text("n_a,n_b,loss\n1,2,3.5\n2,1,3.1\n")
    result = CliRunner().invoke(command, [str(tmp_path / "runs.csv"), *OPTIONS, *options])
    assert result.exit_code
    assert message in result.output
