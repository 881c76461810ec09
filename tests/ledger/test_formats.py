"""Each archive holds campaigns with the ledger, status and export that a release wrote. Never make one anew."""

import json
import re
import shutil
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from acquire.ledger import migration
from acquire.sources.testing import read_books

MORE = ["in-doubt", "removed", "split", "manual", "labels-open"]


def known_then(now, was):
    """`now` without the keys that have been added since `was`, at any depth."""
    if isinstance(was, dict):
        return {key: known_then(now[key], value) for key, value in was.items()}
    return [known_then(*pair) for pair in zip(now, was, strict=True)] if isinstance(was, list) else now


def exported_as_then(project, name):
    """The release exported records that had yet to get a label too, and called them kept."""
    project.invoke("export", "--out", project.folder / "again.csv", *(["--all"] if name.startswith("label") else []))
    return re.sub(r",unlabelled(,[\d.]+,,)$", r",kept\1", (project.folder / "again.csv").read_text(), flags=re.M)


@pytest.fixture
def released(project, tmp_path_factory):
    def unpack(name):
        archive = "format-1" + ("" if name == "met" else "-more" if name in MORE else "-states") + ".tar.xz"
        shutil.unpack_archive(Path(__file__).with_name(archive), folder := tmp_path_factory.mktemp("released"))
        shutil.copytree(folder if name == "met" else folder / name, project.folder, dirs_exist_ok=True)
        project.was = json.loads((project.folder / "status.json").read_text())
        if name == "met":  # that release counted the owned records as the first vendor's
            project.was["pools"] = [{"pool": k, "have": n} for k, n in {"shop": 35, "flaky": 17, "owned": 42}.items()]
        return project

    return unpack


@pytest.mark.parametrize("name", ["met", "short", "no-id", "labelled", "open", "trained"])
def test_a_released_ledger_opens_whole(released, name):
    project = released(name)
    assert known_then(project.json("status"), project.was) == project.was
    assert exported_as_then(project, name) == (project.folder / "export.csv").read_text()
    for view, columns in json.loads((project.folder / "columns.json").read_text()).items() if name != "met" else ():
        assert set(columns) <= {row[0] for row in project.rows(f"DESCRIBE {view}")}
    project.invoke("report", "--out", project.folder / "report.html")


@pytest.mark.parametrize(("name", "code"), [("met", 0), ("short", 3), ("no-id", 0), ("labelled", 0), ("trained", 3)])
def test_one_that_had_ended_pays_nothing_more(released, name, code):
    project = released(name)
    assert project.run(code=code)["spent"] == project.was["spent"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("met", "count = 30", "count = 45"), ("short", "budget = 6", "budget = 60"), ("labelled", "15", "25")],
)
def test_it_goes_on_after_an_edit_and_buys_no_record_or_label_again(released, name, old, new):
    project = released(name)
    project.edit(old, new)
    assert project.run()["queries"] > project.was["queries"]
    bought = "FROM records JOIN queries ON record = _record WHERE source = 'shop'"
    assert project.row(f"SELECT count(DISTINCT id) = count(*) {bought}") == (True,)
    assert project.row("SELECT count(DISTINCT record) = count(*) FROM labels") == (True,)


def test_equal_rows_with_no_id_are_each_sold_once(released):
    project = released("no-id")
    project.edit("150", "250")
    assert project.run(code=3)["queries"] == 200


def test_an_open_order_is_collected_under_its_own_key(released):
    project = released("open")
    status, books = project.run("--wait"), read_books(project.folder / "books.sqlite")
    assert status["orders_in_doubt"] == 0
    assert sorted(charge["key"] for charge in books) == [
        key for (key,) in project.rows("SELECT order_id FROM orders ORDER BY 1")
    ]
    assert project.row("SELECT count(*) FROM queries") == (sum(charge["records"] for charge in books),)


@pytest.mark.parametrize(("name", "code"), list(zip(MORE, [0, 0, 0, 4, 4], strict=True)))
def test_other_kinds_open_whole_and_resume_without_paying_again(released, name, code):
    project = released(name)
    assert known_then(project.json("status"), project.was) == project.was
    assert exported_as_then(project, name) == (project.folder / "export.csv").read_text()
    assert project.run(code=code)["spent"] == project.was["spent"]


def test_an_open_order_for_labels_pays_only_for_the_rest(released):
    project = released("labels-open")
    (asked,) = project.folder.glob("orders/*/to_label.csv")
    pd.read_csv(asked)[8:][["_record"]].assign(label="no").to_csv(asked.with_name("second.csv"), index=False)
    assert project.run()["spent"] == "12.00"


def test_no_order_is_lost_where_the_clock_had_been_set_back(released):
    project = released("labelled")
    with duckdb.connect(project.folder / "campaign.duckdb") as database:
        database.execute("UPDATE orders SET placed_at = placed_at - INTERVAL 1 HOUR")
    assert known_then(project.json("status"), project.was) == project.was


def test_training_that_was_paid_for_still_counts(released):
    project = released("trained")
    project.edit("0.99", "0.5")
    status = project.run()
    assert (status["spent"], status["score"]) == (project.was["spent"], project.was["score"])
    assert Decimal(status["spent"]) > 0


def test_an_edit_that_needs_the_original_values_says_so(released):
    project = released("short")
    project.edit('F = "Female", M = "Male"', 'F = "Male", M = "Female"')
    assert 'kept only the mapped values and not the originals (sex = "F"; sex = "M")' in project.invoke("status").stdout
    assert "not the originals" in project.invoke("export", "--out", project.folder / "again.csv").stdout
    assert project.rows("SELECT count(ref), count(gender) FROM delivered") == [(60, 60)]


def test_a_migration_that_is_cut_off_leaves_the_old_ledger_whole(released, monkeypatch):
    project = released("labelled")
    with monkeypatch.context() as patch:
        patch.setattr(migration, "_as_delivered", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            project.invoke("status")
    with duckdb.connect(project.folder / "campaign.duckdb", read_only=True) as database:
        assert database.execute("SELECT format FROM meta").fetchall() == [(1,)]
    assert known_then(project.json("status"), project.was) == project.was
