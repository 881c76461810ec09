"""A later campaign pays for nothing that an earlier one paid for, rejected or erased."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from acquire import Campaign
from acquire.core.errors import InputError

VENDOR = """
import json, acquire, pandas

class Vendor(acquire.Source):
    def __init__(self, path: str) -> None:
        self.path = path

    def fetch(self, order):
        start = int((order.cursor or "token 0").split()[1])
        rows = pandas.read_csv(self.path, dtype={"id": str})[start : start + order.count]
        return acquire.Delivery(rows, cursor=f"token {start + len(rows)}")

class Labeller(acquire.Source):
    def fetch(self, order):
        with (self.context.folder / "asked.jsonl").open("a") as log:
            log.writelines(f"{row['id']}\\n" for row in order.records)
        if (mark := self.context.folder / "times-out").exists():
            mark.unlink()
            raise TimeoutError
        return [{"_record": row["_record"], "label": "ab"[row["id"] % 2]} for row in order.records]
"""


def write(folder, text, name="campaign"):
    folder.mkdir(exist_ok=True)
    (folder / "v.py").write_text(VENDOR)
    (folder / f"{name}.toml").write_text(text)
    return Campaign(folder / f"{name}.toml")


def bought(campaign):
    return [serial for (serial,) in campaign.query("SELECT serial FROM records")[1]]


@pytest.mark.parametrize("seed", [3, 4, 5, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 24))])
def test_over_random_first_campaigns_nothing_is_paid_for_twice(tmp_path, seed):
    rng = np.random.default_rng(seed)
    ids = [f"{rng.choice(['@', '-', '+', '=', ''])}user{number}" for number in range(600)]
    rows = pd.DataFrame({"id": ids, "serial": range(600), "sex": rng.choice(["F", "M"], 600, p=[0.7, 0.3])})
    rows.assign(id=rows.id.mask(rng.random(600) < 0.05), x=rng.integers(10, size=600)).to_csv(
        tmp_path / "t.csv", index=False
    )
    kind = ["", 'type = "v.py:Vendor"\n'][seed % 2]
    identity = rng.choice(['id = "id"', 'id = "id"\nid_scope = "source"', ""])

    def text(data, count, name="shop"):
        head = f'budget = 999\nseed = {rng.integers(99)}\n[data]\n{identity}\naccept = "x < 7"\n{data}\n'
        head += f'[[require]]\ncount = {count}\neach.sex = ["F", "M"]\n'
        return (
            head + f"[sources.{name}]\n{kind}path = {json.dumps(str(tmp_path / 't.csv'))}\nprice = 1\ntrial = false\n"
        )

    first = write(tmp_path / "first", text("", 12))
    first.run(yes=True)
    paid, exported = bought(first), tmp_path / "first/out" / rng.choice(["a.csv", "a.parquet"])
    exported.parent.mkdir()
    route = ["after", "export", "both"][seed % 3]
    first.export(exported, exact=rng.random() < 0.5, provenance=rng.random() < 0.7)
    erased = int(first.records().serial[0])
    first.erase(f"serial = {erased}")
    after = 'after = "../first/campaign.duckdb"\n' if route != "export" else ""
    owned = f'owned = "../first/out/{exported.name}"' if route != "after" else ""

    second = write(tmp_path / "second", text(after + owned, 25, rng.choice(["shop", "renamed"])))
    status = second.run(yes=True)
    every = second.records(owned=True)
    assert status["state"] == "met"
    assert not set(bought(second)) & set(paid)
    assert erased not in set(every.serial)
    assert every.serial.is_unique
    assert [group["have"] for group in status["groups"]] == [sum(every.sex == sex) for sex in "FM"]
    if after:
        assert set(first.records().serial) <= set(every.serial)

    third = write(tmp_path / "third", text('after = "../second/campaign.duckdb"', 60))
    third.run(yes=True)
    assert bought(third)
    assert not set(bought(third)) & {*paid, *bought(second)}
    assert set(every.serial) <= set(third.records(owned=True).serial)


SHOP = 'budget = 99\nrequire = [{ count = %d }]\nsources.shop = { path = "../t.csv", price = 1 }\n[data]\nid = "id"\n'


@pytest.fixture
def first(tmp_path, people):
    people[:99].assign(serial=people.id).to_csv(tmp_path / "t.csv", index=False)
    (campaign := write(tmp_path / "first", SHOP % 10)).run(yes=True)
    return campaign


@pytest.mark.slow
def test_an_export_whose_ledger_is_lost_stops_the_run_until_the_user_chooses(first, tmp_path):
    second = write(tmp_path / "second", SHOP % 15 + 'owned = "first.csv"\n')
    first.export(tmp_path / "second/first.csv")
    shutil.rmtree(tmp_path / "first")
    with pytest.raises(InputError, match=r"after = false.*Nothing was spent"):
        second.run(yes=True)
    assert write(tmp_path / "second", SHOP % 15 + 'owned = "first.csv"\nafter = false').run(yes=True)["spent"] == "5.00"


@pytest.mark.slow
@pytest.mark.parametrize(("after", "message"), [("none.duckdb", "does not exist"), ("campaign.duckdb", "own ledger")])
def test_after_must_name_another_ledger(first, tmp_path, after, message):
    with pytest.raises(InputError, match=rf"\[data\] after: .*{message}"):
        write(tmp_path / "first", SHOP % 15 + f'after = "{after}"').run(yes=True)


@pytest.mark.slow
def test_an_erasure_in_either_campaign_holds_in_the_later_one(first, tmp_path):
    (second := write(tmp_path / "second", SHOP % 12 + 'after = "../first/campaign.duckdb"')).run(yes=True)
    one, two = first.records().id[:2]
    first.erase(f"id = {one}")
    assert "Erase them in that campaign" in second.erase(f"id = {two}")["notes"][0]
    assert second.run(yes=True)["spent"] == "4.00"
    assert not {one, two} & set(second.records(owned=True).id)
    assert f"person{one}@".encode() not in second.ledger.read_bytes()


@pytest.mark.slow
def test_exported_records_that_never_got_a_label_do_not_count(tmp_path, people):
    people[:99].to_csv(tmp_path / "t.csv", index=False)
    text = (
        'budget = 99\nrequire = [{ count = %d }]\ndata = { id = "id", label = "y"%s }\n[sources.shop]\npath = "t.csv"\n'
    )
    text += 'kind = "unlabelled"\nprice = 0.5\ncandidates = 3\nlabel_price = 1\nlabeller.type = "v.py:Labeller"'
    (first := write(tmp_path, text % (10, ""))).run(yes=True)
    assert first.export(tmp_path / "first.csv", all=True)["records"] > 10
    assert write(tmp_path, text % (20, ', owned = "first.csv"'), "second").run(yes=True)["state"] == "met"
    asked = (tmp_path / "asked.jsonl").read_text().split()
    assert len(set(asked)) == len(asked) == 20


@pytest.mark.parametrize("name", [pytest.param("crowd", marks=pytest.mark.slow), "renamed"])
def test_an_answer_is_not_paid_for_twice(tmp_path, people, name):
    people[:50].to_csv(tmp_path / "t.csv", index=False)
    text = 'budget = 99\nrequire = [{ count = %d }]\nlabellers.%s = { type = "v.py:Labeller", price = 1 }\n'
    text += '[data]\nid = "id"\nlabel = "y"\nunlabelled = "t.csv"\n'
    write(tmp_path, text % (10, "crowd")).run(yes=True)
    second = write(tmp_path, text % (25, name) + 'after = "campaign.duckdb"', "second")
    assert second.plan()["cost"] == second.run(yes=True)["spent"] == "15.00"
    asked = (tmp_path / "asked.jsonl").read_text().split()
    assert sorted(map(int, asked)) == sorted(second.records().id)


LABELS = "budget = 99\nrequire = [{ count = %d }]\nlabellers.crowd = { %s, price = 1 }\n"
LABELS += '[data]\nid = "id"\nlabel = "y"\nclasses = ["a", "b"]\nunlabelled = "t.csv"\n'
CROWD, AFTER = 'type = "v.py:Labeller"', 'after = "campaign.duckdb"'


def test_an_answer_that_is_in_doubt_is_not_asked_for_again(tmp_path, people):
    people[:30].to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "times-out").touch()
    assert write(tmp_path, LABELS % (5, CROWD)).run(yes=True)["orders_in_doubt"] == 1
    write(tmp_path, LABELS % (30, CROWD) + AFTER, "second").run(yes=True)
    assert sorted(map(int, (tmp_path / "asked.jsonl").read_text().split())) == list(range(30))


@pytest.mark.slow
def test_answers_that_are_still_out_are_carried_over_when_they_come(tmp_path, people):
    people[:5].to_csv(tmp_path / "t.csv", index=False)
    text = LABELS % (5, 'type = "folder", path = "expert", settle = 0')
    (first := write(tmp_path, text)).run(yes=True)
    (second := write(tmp_path, text + AFTER, "second")).run(yes=True)
    (sheet,) = tmp_path.glob("expert/*/to_label.csv")
    pd.read_csv(sheet).assign(y="a").to_csv(sheet, index=False)
    first.run(yes=True)
    for _ in range(2):
        status = second.run(yes=True)
        assert (status["state"], status["spent"], len(second.sql("FROM answers"))) == ("met", "0.00", 5)


def test_an_erasure_reaches_a_later_campaign_that_has_the_record_already(tmp_path, people):
    people[:5].to_csv(tmp_path / "t.csv", index=False)
    (first := write(tmp_path, LABELS % (5, CROWD))).run(yes=True)
    (second := write(tmp_path, LABELS % (5, CROWD) + AFTER, "second")).run(yes=True)
    first.erase("email = 'person3@example.org'")
    assert list(second.records().id) == [0, 1, 2, 4]
    assert second.run(yes=True)["spent"] == "0.00"
    assert b"person3@" not in second.ledger.read_bytes()
    assert len(second.sql("FROM events WHERE event = 'erased'")) == 1
