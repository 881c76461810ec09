"""Exactly the chosen people go, from every file that acquire keeps, and they stay gone."""

import json
import os
import shutil
import tempfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from acquire import Campaign
from acquire.corrections.mentions import Mentions, clues_in
from acquire.training.scratch import scratch_folder

COUNT = 'budget = 900\ndata.id = "id"\nrequire = [{ count = %d }]\n'
SHOP = 'sources.shop = { path = "shop.csv", price = 1 }\n'
VENDOR = """
import json, pathlib, acquire

class Vendor(acquire.Source):
    '''Pages by the last id. Its first reply is cut short, and its notes quote what it sends.'''

    def fetch(self, order):
        people = json.loads((self.context.folder / "vendor.json").read_text())
        if not (mark := self.context.folder / "called").exists():
            mark.touch()
            raise acquire.Malformed("cut short", json.dumps(people[:2])[:-1])
        start = [None, *(person["id"] for person in people)].index(order.cursor)
        if not (rows := people[start : start + order.count]):
            raise acquire.SoldOut
        return acquire.Delivery(rows, cursor=rows[-1]["id"], raw=json.dumps(rows), note=f"Begins with {rows[0]['name']}")

class Labeller(acquire.Source):
    def fetch(self, order):
        return [{"_record": row["_record"], "label": f"said of {row['email']}"} for row in order.records]
"""


def kept_bytes(project, *theirs):
    return b"".join(
        path.read_bytes() for path in project.folder.rglob("*") if path.is_file() and path.name not in theirs
    )


def some_people(rng, count):
    tags = [rng.bytes(5).hex() for _ in range(count)]
    return pd.DataFrame(
        {
            "id": [f"p{number}-{tag}" for number, tag in enumerate(tags)],
            "name": [f"Zo\u00eb {tag}" for tag in tags],
            "email": [f"{tag}@example.org" for tag in tags],
            "home": rng.choice(["Canada", "Mexico"], count),
            "birthplace": rng.choice(["Canada", "Mexico"], count),
            "tag": tags,
        }
    )


KILLS = [None, "acquire.ledger.erasure.clear_messages", "acquire.ledger.access.replacing", "shutil.rmtree"]


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 19))])
def test_over_random_tables_connectors_and_kills(project, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    people = some_people(rng, 36)
    rows = people.drop(columns="tag")
    text = "budget = 900\ndata.owned = 'mine.csv'\ndata.label = 'y'\n" + ("data.id = 'id'\n" if seed % 3 else "")
    text += """require = [{ count = 99 }]
        sources.shop = { path = "shop.csv", price = 1, kind = "unlabelled", label_price = 1, labeller.type = "v.py:Labeller" }
        sources.vendor = { type = "v.py:Vendor", price = 1, max_order = 5, trial = false }
        sources.agency = { type = "folder", path = "orders", settle = 0, price = 1, limit = 8, min_order = 8 }"""
    rows = rows.assign(y="yes")
    project.write(text, v_py=VENDOR, mine_csv=rows[:6], shop_csv=rows[6:16].drop(columns="y"))
    project.write(vendor_json=json.dumps(rows[14:28].to_dict("records")))
    campaign = Campaign(project.file)
    campaign.run(yes=True)
    (folder,) = (path for path in (project.folder / "orders").iterdir() if path.is_dir())
    rows[28:].to_csv(folder / "batch.csv", index=False)
    if rng.random() < 0.7:  # otherwise they are only in the open order's folder
        campaign.run(yes=True)
    campaign.export(project.folder / "export.csv", owned=True)
    before, export = campaign.records(owned=True, all=True), (project.folder / "export.csv").read_bytes()
    spent = campaign.status()["spent"]

    # The vendor's last record is left out: its id is the cursor, which has to stay.
    chosen = people.loc[[rng.integers(*span) for span in ((0, 6), (6, 14), (14, 27), (28, 36))]]
    column = rng.choice(["id", "name", "email"])
    where = f"{column} IN {tuple(chosen[column])}"
    if kill := KILLS[seed % len(KILLS)]:
        with monkeypatch.context() as patch, suppress(ZeroDivisionError):
            patch.setattr(kill, lambda *_, **__: 1 / 0)
            campaign.erase(where)
    campaign.erase(where)

    theirs = "mine.csv", "shop.csv", "vendor.json", "export.csv"
    assert not [tag for tag in chosen.tag if tag.encode() in kept_bytes(project, *theirs)]
    assert all(tag.encode() in kept_bytes(project, *theirs) for tag in people.tag[28:].drop(chosen.index[-1]))
    assert sorted(campaign.records(owned=True, all=True).id) == sorted(before.id[~before.id.isin(chosen.id)])
    assert (campaign.status()["spent"], (project.folder / "export.csv").read_bytes()) == (spent, export)
    assert project.row("SELECT count(happened_at) FROM events WHERE event = 'erased'") == (1,)
    project.edit("count = 99", "count = 98")
    campaign.run(yes=True)
    assert not campaign.records(owned=True, all=True).id.isin(chosen.id).any()


def test_the_same_values_in_other_columns_are_another_person(project):
    project.write(COUNT % 3 + SHOP, shop_csv="id,age\n25,30\n30,25\n31,44\n").run()
    assert Campaign(project.file).erase("id = 25")["records"] == 1
    assert sorted(project.records().id) == [30, 31]


@pytest.mark.slow
def test_with_no_id_an_equal_row_is_another_person(project):
    project.write(COUNT.replace('data.id = "id"', "") % 11 + SHOP, shop_csv="sex,age\n" + "F,30\n" * 11).run()
    assert Campaign(project.file).erase("_record = 4")["records"] == 1
    assert len(project.records()) == 10


REPLY = json.dumps([{"id": 900123, "name": "Jos\u00e9 Zyxwv", "home": "Canada", "age": 41}, {"id": 7}])[:-1]


@pytest.mark.parametrize("reply", [REPLY, json.dumps({"content": REPLY})])
@pytest.mark.parametrize(
    ("where", "is_there"),
    [
        ("id = 555 AND home = 'Canada'", False),
        ("id = 41", False),
        ("name = 'Zyxw'", False),
        ("age > 40", False),
        ("id = 7", True),
        ("id IN (5, 900123)", True),
        ("name = 'JOS\u00c9 Zyxwv'", True),
    ],
)
def test_a_broken_reply_has_them_only_if_it_has_all_that_was_asked(reply, where, is_there):
    assert Mentions(clues_in(where), lambda column: [column])(reply) == is_there


def test_a_kept_reply_goes_only_if_it_has_them_and_that_is_confirmed(acme):
    project = acme(f"raise acquire.Malformed('cut short', {REPLY!r})", "[row | {'home': 'Canada'} for row in rows]")
    project.run()
    project.invoke("erase", "--where", "id = 555 AND home = 'Canada'", "--yes")
    project.invoke("erase", "--where", "id = 900123", code=4)
    assert project.row("SELECT count(*) FROM replies") == (1,)
    assert "Erased 1 kept reply" in project.invoke("erase", "--where", "id = 900123", "--yes").output
    assert project.row("SELECT raw FROM replies") == (b'[{"id": 7}]',)


def test_other_people_stay_in_a_kept_reply(acme):
    people = [{"id": 900121, "name": "Al"}, {"id": 900122, "name": "Zyxwv"}, {"id": 900123, "name": "Bo"}]
    project = acme(f"raise acquire.Malformed('cut short', {json.dumps({'data': people})[:-2]!r})")
    project.run()
    Campaign(project.file).erase("id = 900122")
    assert json.loads(project.row("SELECT raw FROM replies")[0]) == [people[0], people[2]]


@pytest.mark.parametrize(
    "where", [pytest.param("email = 'p3@example.org'", marks=pytest.mark.slow), "speaker = 'spk_0003'"]
)
def test_a_person_with_many_records_is_not_bought_again(project, where):
    rows = [{"id": n, "email": f"p{n % 20}@example.org", "speaker": f"spk_{n % 20:04}"} for n in range(200)]
    project.write(COUNT % 100 + SHOP, shop_csv=pd.DataFrame(rows)).run()
    assert Campaign(project.file).erase(where)["notes"] == []
    project.write(COUNT % 190 + SHOP).run()
    assert "spk_0003" not in set(project.records().speaker)


@pytest.mark.slow
def test_a_backup_from_before_an_erasure_says_so_until_it_is_repeated(project, people):
    project.write(COUNT % 3 + SHOP, shop_csv=people[:3]).run()
    backup = shutil.copy(ledger := project.folder / "campaign.duckdb", project.folder / "backup")
    (campaign := Campaign(project.file)).erase("id = 1")
    assert campaign.status()["notes"] == []
    shutil.copy(backup, ledger)
    assert "older than the erasure" in campaign.export(project.folder / "out.csv")["warnings"][0]
    campaign.erase("id = 1")
    assert campaign.status()["notes"] == []


@pytest.mark.parametrize("where", ["email = 'Jo.Doe@example.org'", pytest.param("id = 'A1'", marks=pytest.mark.slow)])
def test_another_vendor_cannot_sell_them_under_its_own_id(project, where):
    project.write(COUNT % 2 + SHOP, shop_csv="id,email\nA0,al@example.org\nA1,jo.doe@example.org\n").run()
    Campaign(project.file).erase(where)
    other = 'sources.other = { path = "other.csv", price = 1, rename.Mail = "email" }'
    project.write(COUNT % 3 + SHOP + other, other_csv="id,Mail\nB7,JO.DOE@example.org\nB8,bo@example.org\n").run(code=3)
    assert sorted(project.records().id) == ["A0", "B8"]


@pytest.mark.slow
def test_a_value_that_many_share_does_not_stop_others_being_bought(project):
    rows = pd.DataFrame({"id": range(20), "home": ["Canada", "Mexico"] * 10})
    project.write(COUNT % 20 + SHOP + 'data.owned = "mine.csv"', shop_csv=rows, mine_csv="id,home\n99,Mexico\n").run()
    assert "More records with that home" in Campaign(project.file).erase("home = 'Canada'")["notes"][0]
    assert project.write(shop_csv=rows.assign(id=range(20, 40), home="Canada")).run()["state"] == "met"


@pytest.mark.slow
def test_an_address_that_format_2_hashed_as_it_was_written_is_still_known(project):
    from acquire.core.hashing import hash_column
    from acquire.core.values import to_table
    from acquire.ledger import access

    project.write(COUNT % 1 + SHOP, shop_csv="id\nal@example.org\n").run()
    (mark,) = hash_column(to_table([{"id": "Jo@Example.org"}])["id"], loose=False).tolist()
    with access.writing(project.folder / "campaign.duckdb") as ledger:
        ledger.rows("INSERT INTO erased (origin, hash) VALUES ('shop', ?)", mark)
    project.write(COUNT % 3 + SHOP, shop_csv="id,x\nJo@Example.org,1\nbo@example.org,2\n").run(code=3)
    assert sorted(project.records().id) == ["al@example.org", "bo@example.org"]


@pytest.mark.slow
def test_a_linked_ledger_stays_linked_and_private(project, people):
    project.write(COUNT % 3 + SHOP, shop_csv=people[:3]).run()
    (project.folder / "disk").mkdir()
    real = (link := project.folder / "campaign.duckdb").rename(project.folder / "disk/ledger.duckdb")
    link.symlink_to(real)
    real.chmod(0o600)
    os.link(real, project.folder / "twin")
    (note,) = Campaign(project.file).erase("id = 1")["notes"]
    assert (link.is_symlink(), real.stat().st_mode & 0o777, "hard link" in note) == (True, 0o600, True)
    assert b"person1@" not in real.read_bytes()


@pytest.mark.slow
def test_an_order_is_cleared_where_it_was_placed_and_again_if_that_failed(project, people):
    project.write(COUNT % 5 + 'sources.agency = { type = "folder", path = "${ORDERS}", settle = 0, price = 1 }')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORDERS", "orders")
        project.run(code=4)
        batch = project.folder / "orders" / project.row("SELECT order_id FROM orders")[0] / "batch.csv"
        people[:5].to_csv(batch, index=False)
        project.run()
    project.edit("${ORDERS}", "elsewhere")
    assert "ORDERS is not set" in project.json("erase", "--where", "id = 2", "--yes", code=3)["notes"][0]
    assert 2 not in set(project.records().id)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORDERS", "orders")
        project.invoke("erase", "--where", "id = 2", "--yes")
    assert list(pd.read_csv(batch).id) == [0, 1, 3, 4]


@pytest.mark.slow
def test_the_files_of_a_killed_training_command_go(project, people, monkeypatch):
    project.write(COUNT % 3 + SHOP, shop_csv=people[:3]).run()
    monkeypatch.setattr(tempfile, "tempdir", str(project.folder))
    killed = scratch_folder(project.folder / "campaign.cache")
    people[:3].to_csv(killed.__enter__() / "train.csv")
    Campaign(project.file).erase("id = 1")
    assert b"person1@" not in kept_bytes(project, "shop.csv")


@pytest.mark.slow
def test_the_generator_copies_only_what_the_model_sees_and_its_copies_go_too(project):
    people = some_people(rng := np.random.default_rng(0), 40).assign(x=rng.random(40), y=[0, 1] * 20)
    project.write(
        """
        budget = 9
        data = { id = "id", label = "y", owned = "mine.csv" }
        require = [{ count = 240 }]
        model.ignore = ["email", "tag"]
        sources.made = { type = "synthetic", kind = "synthetic", price = 0.01 }
        """,
        mine_csv=people,
    ).run()
    made = project.records()
    assert not {"email", "tag"} & set(made.columns)
    person = people[people.name == made.name[0]].iloc[0]
    Campaign(project.file).erase(f"id = '{person.id}'")
    assert list(project.records().name) == list(made.name[made.name != person["name"]])
    assert person.tag.encode() not in kept_bytes(project, "mine.csv")


@pytest.mark.slow
def test_what_a_vendor_sends_of_them_later_is_not_kept(acme):
    person = {"id": "p-4711", "colour": "red", "email": "quetzal@example.org"}
    project = acme(
        f"[{person}]",
        "raise acquire.SoldOut",
        "raise acquire.Malformed('cut short at quetzal@example.org', '[{\"email\": \"Quetzal@example.org\"')",
        "raise acquire.SoldOut",
    )
    project.run(code=3)
    Campaign(project.file).erase("id = 'p-4711'")
    project.write(
        project.file.read_text() + '[sources.agency]\ntype = "folder"\npath = "orders"\nsettle = 0\nprice = 1'
    )
    project.run("--reopen", "acme", code=4)
    batch = (
        project.folder / "orders" / project.rows("SELECT order_id FROM orders WHERE source = 'agency'")[0][0] / "a.csv"
    )
    pd.DataFrame([person, {"id": "other", "colour": "red"}]).to_csv(batch, index=False)
    project.run(code=4)
    assert project.row("SELECT count(*) FROM orders WHERE state = 'in_doubt' AND note = '(erased)'") == (1,)
    assert project.row("SELECT count(*) FROM replies") == (0,)
    assert list(pd.read_csv(batch).id) == ["other"]
