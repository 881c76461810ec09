import os
import time
from pathlib import Path

import pandas as pd
import pytest

from acquire import Group, InputError, Order
from acquire.core import tables
from acquire.sources.base import Context
from acquire.sources.folder import Folder
from acquire.sources.testing import SourceConformance


class TestFolder(SourceConformance):
    groups = (Group("women", {"sex": "F"}),)

    @pytest.fixture(autouse=True)
    def vendor(self, tmp_path):
        self.root = tmp_path

    def make_source(self):
        return Folder(str(self.root), settle=0)

    def charges(self):
        return len(list(self.root.glob("*/order.txt")))

    def fulfil(self, order, ticket):
        (Path(ticket) / "a.csv").write_text("id,sex\n" + "".join(f"{order.key}{n},F\n" for n in range(order.count)))


class TestFolderAsLabeller(TestFolder):
    groups, to_label = (), ({"text": "good"}, {"text": "=1+1"}, {"text": "bad"})

    def fulfil(self, order, ticket):
        sheet = Path(ticket) / "to_label.csv"
        sheet.write_text(sheet.read_text().replace(",\n", ",yes\n"))


@pytest.fixture
def place(tmp_path):
    """Places an order, and gives its folder and a way to poll it from a new instance."""

    def place(order, settle=0, read=None, **context):
        def source():
            folder = Folder("orders", instructions="Adults only.", settle=settle, read=read)
            folder.context = Context(folder=tmp_path, **context)
            folder.open()
            return folder

        def poll():
            delivery = source().poll(order, ticket)
            return delivery.records.to_pydict(), delivery.done

        poll.source = source
        return Path(ticket := source().submit(order)), poll

    return place


def test_parts_keep_their_places_and_none_counts_twice(place):
    folder, poll = place(Order("k", 5, group=Group("sex=F", {"sex": "F"})))
    assert all(words in (folder / "order.txt").read_text() for words in ("5 records with sex=F", "Adults only."))
    assert poll() == ({}, False)
    (folder / "z.csv").write_text("x\n1\n1\n")
    assert poll() == ({"x": [1, 1]}, False)
    (folder / "z.csv").rename(folder / "z (1).csv")
    (folder / "a.jsonl").write_text('{"X": 3}\n{"X": 1}\n')
    (folder / "b.csv.part").write_text("x\n9\n")
    assert poll() == ({"x": [1, 1, 3]}, False)
    (folder / "a.jsonl").unlink()
    (folder / "z (1).csv").write_text("x\n4\n1\n5\n")
    assert poll() == ({"x": [1, 1, 3, 4, 5]}, True)


def test_a_line_that_may_be_cut_short_waits_until_the_order_is_closed(place):
    folder, poll = place(Order("k", 5))
    (folder / "a.csv").write_text("id,sex\n1,Male\n2,Fem")
    assert poll() == ({"id": [1], "sex": ["Male"]}, False)
    (folder / "a.csv").write_text("id,sex\n1,Male\n2,Female")
    (folder / "closed.txt").touch()
    assert poll() == ({"id": [1, 2], "sex": ["Male", "Female"]}, True)


def test_a_file_that_is_still_growing_is_left_for_later(place, monkeypatch):
    folder, poll = place(Order("k", 1), settle=60)
    (folder / "a.csv").write_text("x\n1\n")
    (folder / "CLOSED").touch()
    monkeypatch.setattr("time.sleep", lambda seconds: (folder / "a.csv").write_text("x\n1\n2\n"))
    assert poll() == ({}, False)


def test_a_broken_file_is_named_and_loses_nothing(place):
    folder, poll = place(Order("k", 1))
    (folder / "a.csv").write_text("x\n1\n")
    (folder / "b.parquet").write_text("PAR1")
    with pytest.raises(InputError, match=r"b\.parquet"):
        poll()
    (folder / "b.parquet").unlink()
    assert poll() == ({"x": [1]}, True)


def test_labels_go_by_number(place):
    folder, poll = place(Order("k", 2, records=[{"_record": 7, "text": "=A1"}, {"_record": 8, "text": "b"}]), label="y")
    assert (folder / "to_label.csv").read_text() == "_record,text,y\n7,'=A1,\n8,b,\n"
    (folder / "a.csv").write_text("_record;Y\n8.0; cat\n7;\n")
    assert poll() == ({"_record": [8], "label": ["cat"]}, False)
    (folder / "b.csv").write_text("_record,label\n99,dog\n")
    with pytest.raises(InputError, match="_record 99, which is not in this order"):
        poll()


def test_media_must_lie_in_the_order_s_folder(place, tmp_path):
    folder, poll = place(Order("k", 2), media="image")
    (folder / "cat.png").write_text("cat")
    (folder / "a.csv").write_text("image\ncat.png\n")
    assert poll() == ({"image": [str(folder / "cat.png")]}, False)
    (tmp_path / "private.png").touch()
    (folder / "b.csv").write_text("image\n../../private.png\n")
    with pytest.raises(InputError, match="not a file in"):
        poll()


def test_a_file_dated_in_the_future_gives_its_last_line_after_the_minute(place, monkeypatch):
    folder, poll = place(Order("k", 2))
    (folder / "a.csv").write_text("x\n1\n2")
    os.utime(folder / "a.csv", (time.time() + 8 * 3600,) * 2)
    assert poll() == ({"x": [1]}, False)
    later = time.time() + 61
    monkeypatch.setattr("time.time", lambda: later)
    assert poll() == ({"x": [1, 2]}, True)


def test_cancelling_tells_the_vendor_and_keeps_what_came(place):
    folder, poll = place(order := Order("k", 5))
    (folder / "a.csv").write_text("x\n1\n")
    poll.source().cancel(order, str(folder))
    assert (folder / "order.txt").read_text().startswith("CANCELLED")
    assert poll() == ({"x": [1]}, True)


def marks(column, *wanted):
    return lambda table: [value in wanted for value in table[column].to_pylist()]


@pytest.mark.parametrize("read", [None, {"encoding": "cp1252"}])
def test_an_erased_row_leaves_every_file_keeps_its_place_and_is_not_taken_again(place, read):
    folder, poll = place(Order("k", 5), id=("id",), media="image", read=read)
    rows = pd.DataFrame(
        {"id": ["001", "002", "003"], "name": ["Zoë", "Erasmus", "Al"], "image": ["1.png", "2.png", "1.png"]}
    )
    for name in ("1.png", "2.png"):
        (folder / name).touch()
    rows[:2].to_csv(folder / "a.csv", index=False, encoding=read["encoding"] if read else "utf-8")
    rows.to_excel(folder / "b.xlsx", index=False)
    poll()
    poll.source().erase("k", marks("id", "002"))
    held = [tables.read_table(file) for file in folder.iterdir() if file.suffix in (".csv", ".parquet", ".xlsx")]
    assert len(held) == 3 and not any("Erasmus" in table["name"].to_pylist() for table in held)
    assert [file.name for file in folder.glob("*.png")] == ["1.png"]
    (folder / "c.csv").write_text("id,name\n002,Erasmus\n004,Bo\n")
    assert poll()[0]["name"] == ["Zoë", None, "Al", "Bo"]


def test_a_label_order_does_not_wait_for_an_erased_record(place):
    folder, poll = place(Order("k", 2, records=[{"_record": 7, "text": "=A1"}, {"_record": 8, "text": "Erasmus"}]))
    poll.source().erase("k", marks("_record", 8))
    assert (folder / "to_label.csv").read_text() == "_record,text,label\n7,'=A1,\n"
    (folder / "a.csv").write_text("_record,label\n7,cat\n")
    assert poll() == ({"_record": [7], "label": ["cat"]}, True)


def test_a_campaign_waits_and_pays_for_what_came(cli, tmp_path):
    campaign = """
        budget = 10
        [[require]]
        count = 4
        [sources.agency]
        type = "folder"
        path = "orders"
        settle = 0
        price = 1
        trial = false
    """
    cli("check", campaign=campaign)
    assert not (tmp_path / "orders").exists()
    assert cli("run", "--yes", exits=4)["state"] == "waiting"
    (first,) = (tmp_path / "orders").iterdir()
    (first / "a.csv").write_text("zip\n001\n")
    assert cli("run", "--yes", exits=4)["spent"] == "1.00"
    (first / "b.csv").write_text("zip\n002\n")
    (first / "CLOSED").touch()
    assert cli("run", "--yes", exits=3)["spent"] == "2.00"
    assert list((tmp_path / "orders").iterdir()) == [first]
    cli("export", "--out", "out.csv")
    assert tables.read_table("out.csv")["zip"].to_pylist() == ["001", "002"]


def test_a_person_is_erased_from_an_open_order_and_the_rest_is_still_collected(cli, tmp_path):
    source = 'type = "folder"\npath = "orders"\nsettle = 0\nprice = 1\ntrial = false\nrename = { who = "id" }'
    cli(
        "run",
        "--yes",
        campaign=f'budget = 10\n[data]\nid = "id"\n[[require]]\ncount = 4\n[sources.agency]\n{source}',
        exits=4,
    )
    (folder,) = (tmp_path / "orders").iterdir()
    (folder / "a.csv").write_text("who,name\n1,Erasmus\n2,Al\n")
    cli("run", "--yes", exits=4)
    cli("erase", "--where", "id = 1", "--yes")
    assert not any(b"Erasmus" in file.read_bytes() for file in folder.iterdir())
    (folder / "b.csv").write_text("who,name\n1,Erasmus\n3,Bo\n4,Cy\n")
    result = cli("run", "--yes", exits=4)
    assert (result["spent"], result["groups"][0]["have"]) == ("4.00", 3)
