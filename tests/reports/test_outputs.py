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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "command", "name"),
    [
        ('[goal]\nmetric = "score"\nscores = "runs.csv"\n[model]\ntype = "manual"', "export", "runs.csv"),
        ('[model]\ntype = "command"\ncommand = "true --extra=more.csv {out}"', "export", "more.csv"),
        ('[sources.other]\ntype = "v.py:V"\nstock = "stock.csv"\nprice = 1\nexclude = true', "export", "stock.csv"),
        ('[sources.other]\ntype = "v.py:V"\nbrief = "brief.html"\nprice = 1\nexclude = true', "report", "brief.html"),
    ],
)
def test_no_file_that_the_campaign_names_is_written_over(shop, setting, command, name):
    shop.run()
    (shop.folder / name).write_text(text := "size,score\n10,0.6\n20,0.7\n40,0.78\n70,0.82\n")
    shop.file.write_text(f"{shop.file.read_text()}\n{setting}")
    assert "own inputs" in shop.invoke(command, "--out", shop.folder / name, code=2).stderr
    assert (shop.folder / name).read_text() == text


def test_a_plot_is_not_drawn_among_the_images_that_it_is_about(tmp_path):
    (tmp_path / "cats").mkdir()
    result = CliRunner().invoke(main, ["worth", str(tmp_path), "--plot", str(tmp_path / "cats/1.png")])
    assert (result.exit_code, "would be among the records" in result.stderr) == (2, True)
