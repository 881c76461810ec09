"""No output takes an input's place, and one that is stopped leaves nothing behind."""

import pytest
from click.testing import CliRunner

from acquire.cli import main


def test_the_next_export_clears_what_a_killed_one_left(shop):
    shop.run()
    (draft := shop.folder / ".out.csv.0a1b2c3d.tmp").write_text("id\n1\n")
    shop.invoke("export", "--out", shop.folder / "out.csv")
    assert not draft.exists()


@pytest.mark.parametrize(("cause", "is_quiet"), [(KeyboardInterrupt(), True), (ValueError(), False)])
def test_ctrl_c_inside_a_query_ends_without_a_traceback(shop, monkeypatch, cause, is_quiet):
    def interrupted(*_, **__):
        raise RuntimeError("stopped") from cause

    monkeypatch.setattr("acquire.api.Campaign.export", interrupted)
    result = CliRunner().invoke(main, ["export", str(shop.file), "--out", "out.csv"])
    assert isinstance(result.exception, SystemExit) == is_quiet
