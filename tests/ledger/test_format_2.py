"""The archive holds campaigns with the ledger, status, export and views that a release wrote. Never make it anew."""

import json
import shutil
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from acquire.sources.testing import read_books

WORDING = ("reason", "warnings", "notes", "quote")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    shutil.unpack_archive(Path(__file__).with_name("format-2.tar.xz"), folder := tmp_path_factory.mktemp("format-2"))
    return folder


@pytest.fixture
def released(project, archive):
    def unpack(name):
        shutil.copytree(archive / name, project.folder, dirs_exist_ok=True)
        if name != "killed":
            project.was = json.loads((project.folder / "status.json").read_text())
        return project

    return unpack


def assert_holds(now, was, place="status"):
    """Every figure that the release gave is still there. Keys may be added, and sentences reworded."""
    if isinstance(was, dict):
        for key in was.keys() - set(WORDING):
            assert_holds(now[key], was[key], f"{place}.{key}")
    elif isinstance(was, list):
        for each, earlier in zip(now, was, strict=True):
            assert_holds(each, earlier, place)
    else:
        assert now == was, place


def assert_whole(project):
    assert_holds(project.json("status"), project.was)
    everything = ["--all"] if "label_price" in project.file.read_text() else []  # it exported rows with no label too
    project.invoke("export", "--out", project.folder / "again.csv", *everything)
    was, now = (pd.read_csv(project.folder / name, dtype=str) for name in ("export.csv", "again.csv"))
    now["_outcome"] = now["_outcome"].replace("unlabelled", "kept")  # the release did not tell them apart
    pd.testing.assert_frame_equal(now[was.columns], was)
    with duckdb.connect(project.folder / "campaign.duckdb", read_only=True) as database:
        for view, then in json.loads((project.folder / "views.json").read_text()).items():
            assert set(then["columns"]) <= set(database.sql(f"FROM {view}").columns), view
            if view != "versions":
                assert database.execute(f"SELECT count(*) FROM {view}").fetchall() == [(then["rows"],)], view


@pytest.mark.parametrize("name", [pytest.param("met", marks=pytest.mark.slow), "in-doubt", "labelled", "trained"])
def test_one_that_had_ended_opens_whole_and_pays_nothing_more(released, name):
    assert_whole(project := released(name))
    assert project.run()["spent"] == project.was["spent"]


@pytest.mark.slow
def test_it_goes_on_in_the_tier_that_it_had_reached_and_buys_no_row_again(released):
    project = released("met")
    project.edit("count = 20", "count = 40")
    status = project.run()
    valid = status["sources"][0]["queries"] - status["sources"][0]["rejected"]
    valid -= project.was["sources"][0]["queries"] - project.was["sources"][0]["rejected"]
    assert Decimal(status["spent"]) - Decimal(project.was["spent"]) == valid * Decimal("0.05") > 0
    assert project.row("SELECT count(DISTINCT id) = count(*) FROM records") == (True,)


def test_an_erased_person_stays_erased(released):
    assert_whole(project := released("erased"))
    person = (project.folder / "erased.txt").read_text()
    shop = pd.read_csv(project.folder / "shop.csv")
    project.write(again_csv=shop[shop.email == person])
    project.file.write_text(
        project.file.read_text() + '[sources.again]\npath = "again.csv"\nprice = 0\nrename = { gender = "sex" }\n'
    )
    project.edit("count = 20", "count = 500")
    project.run(code=3)
    assert person not in set(project.records().email)
    assert person.encode() not in (project.folder / "campaign.duckdb").read_bytes()


@pytest.mark.slow
def test_an_open_order_is_collected_under_its_own_key(released):
    assert_whole(project := released("open"))
    status, books = project.run("--wait"), read_books(project.folder / "books.sqlite")
    assert status["orders_in_doubt"] == 0
    assert sorted((charge["key"],) for charge in books) == project.rows("SELECT order_id FROM orders ORDER BY 1")
    assert status["queries"] == sum(charge["records"] for charge in books)


def test_an_agencys_open_order_pays_only_for_the_rest(released):
    assert_whole(project := released("folder-open"))
    (first,) = project.folder.glob("orders/*/first.csv")
    pd.DataFrame({"id": range(8, 20)}).to_csv(first.with_name("second.csv"), index=False)
    status = project.run()
    assert (status["spent"], status["queries"]) == ("40.00", 20)


def test_an_open_order_for_labels_pays_only_for_the_rest(released):
    assert_whole(project := released("labels-open"))
    (asked,) = project.folder.glob("orders/*/to_label.csv")
    pd.read_csv(asked)[8:][["_record"]].assign(label="no").to_csv(asked.with_name("second.csv"), index=False)
    assert project.run()["spent"] == "12.00"
    assert project.records().y.value_counts().to_dict() == {"no": 12, "yes": 8}


@pytest.mark.slow
def test_no_label_is_bought_again(released):
    project = released("labelled")
    project.edit("count = 15", "count = 25")
    assert Decimal(project.run()["spent"]) > Decimal(project.was["spent"])
    assert project.row("SELECT count(DISTINCT record) = count(*) FROM labels") == (True,)


@pytest.mark.slow
def test_training_that_was_paid_for_still_counts(released):
    project = released("trained")
    project.edit("0.93", "0.9")
    status = project.run()
    assert (status["spent"], status["score"]) == (project.was["spent"], project.was["score"])


def test_one_that_was_killed_in_an_order_sends_the_same_key_again(released):
    project = released("killed")
    assert (project.folder / "campaign.duckdb.wal").exists()
    assert project.run()["spent"] == "5.00"
    calls = pd.read_csv(project.folder / "sold.log", sep=" ", names=["key", "start", "n"])
    assert calls.start.tolist() == [0, 10, 20, 20, 30, 40]
    assert calls.key.nunique() == 5


KILLED_IN_MIGRATION = """
import os, pathlib, signal, sys
from acquire.ledger import access, database

steps = int(sys.argv[1])

def counted(function):
    def call(*arguments):
        global steps
        if pathlib.Path("campaign.duckdb.draft").exists() and (steps := steps - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)
    return call

database.Ledger.rows = counted(database.Ledger.rows)

def replace(draft, path):
    os.kill(os.getpid(), signal.SIGKILL)

pathlib.Path.replace = replace
with access.writing(pathlib.Path("campaign.duckdb")):
    pass
"""


@pytest.mark.parametrize("name", [pytest.param("labels-open", marks=pytest.mark.slow), "killed"])
def test_kills_during_the_migration_lose_nothing(released, name):
    """One comes among the first tables, and one when the new file is whole but has not taken the old one's place."""
    project = released(name)
    for steps in (6, 10**6):
        done = subprocess.run([sys.executable, "-c", KILLED_IN_MIGRATION, str(steps)], cwd=project.folder)
        assert done.returncode == -signal.SIGKILL and (project.folder / "campaign.duckdb.draft").exists()
    if name == "killed":
        assert project.run()["spent"] == "5.00"
    else:
        assert_whole(project)
    assert not list(project.folder.glob("*.draft*"))
