"""Each archive is a finished campaign, with the ledger, status and export that a release wrote. Never make one anew."""

import json
import shutil
from pathlib import Path

import pytest

from acquire.ledger.store import FORMAT


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_released_ledger_opens_whole_and_resumes(project, number):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{number}.tar.xz"), project.folder)
    was = json.loads((project.folder / "status.json").read_text())
    assert project.json("status").items() >= was.items()
    project.invoke("export", "--out", project.folder / "again.csv")
    assert (project.folder / "again.csv").read_text() == (project.folder / "export.csv").read_text()
    assert project.run()["spent"] == was["spent"]

    project.edit("count = 30", "count = 45")
    assert project.run()["queries"] > was["queries"]
    assert project.row(
        "SELECT count(DISTINCT id) = count(*) FROM records JOIN queries ON record = _record WHERE source = 'shop'"
    ) == (True,)
