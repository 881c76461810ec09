"""`init` drafts a campaign from the user's own files, and never one that counts a person twice or drops one."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from acquire.cli import main

INITIALS = {"Female": "F", "Male": "M"}


def draft(project, *arguments, **files):
    said = project.write(**files).invoke("init", *arguments).stdout
    return tomllib.loads(project.file.read_text()), said


def everyone(project):
    """The records of a run that buys all that the draft lets it."""
    blocks = [block for block in project.file.read_text().split("\n\n") if not block.startswith(("[[req", "budget"))]
    project.write("budget = 9999\nrequire = [{ count = 99999 }]\n" + "\n\n".join(blocks)).run(code=3)
    return project.records(owned=True)


def test_six_messy_files_are_quoted_in_three_commands(project, people):
    words = np.resize(["male", "MALE", "man", "M"], 400), np.resize(["woman", "FEMALE", "f"], 400)
    headers = {"id": "Respondent ID", "sex": "Gender", "age": "Age (years)"}
    keys, said = draft(
        project,
        "--price=0.05",
        "--price=f=0.02",
        have_csv=people[350:450],
        a_csv=people[:400],
        b_csv=people[300:700].replace(INITIALS).rename(columns=headers).to_csv(sep=";", index=False),
        c_tsv=people[600:1000]
        .assign(sex=lambda rows: np.where(rows.sex == "Male", *words))
        .to_csv(sep="\t", index=False),
        d_parquet=people[1000:1400].replace({"Female": "2", "Male": "1"}).rename(columns={"id": "pid", "race": "Q7"}),
        e_csv=people[1400:1800].assign(id=range(400)),
        f_csv=people[1800:2200].replace({"White": "Caucasian"}).rename(columns=str.upper),
        invoice_csv="order,amount\n1,2\n",
    )
    sources = keys["sources"]
    assert keys["data"] == {"id": "id", "owned": "have.csv"}
    assert {name: source["price"] for name, source in sources.items()} == dict.fromkeys("abcde", 0.05) | {"f": 0.02}
    assert (sources["b"]["rename"], sources["d"]["rename"]) == (headers_back(headers), {"pid": "id", "Q7": "race"})
    assert [name for name, source in sources.items() if "id_scope" in source] == ["e"]
    assert "values" not in sources["d"] and '# values.sex = { 1 = "?", 2 = "?" }' in project.file.read_text()
    assert '"Gender" is "sex"' in said and "Say what d means by sex = 1, 2" in said
    assert project.json("check")["ok"]
    assert float(project.json("plan")["cost"]) > 0
    held = everyone(project).query("_source != 'd'")
    assert sorted(held.email) == sorted(people.email[:2200].drop(range(1000, 1400)))
    truth = people.set_index("email").loc[held.email]
    assert (held.sex.tolist(), held.race.tolist()) == (truth.sex.tolist(), truth.race.tolist())


def headers_back(headers):
    return {theirs: ours for ours, theirs in headers.items()}


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(id=range(len(rows))),  # the addresses show who is who
        lambda rows: rows.drop(columns="id"),
        lambda rows: rows.drop(columns="email").assign(id=range(len(rows)), respondent_id=rows.id),
        lambda rows: rows.drop(columns="email").rename(columns={"id": "No."}).assign(household_id=rows.id // 2),
        lambda rows: pd.concat([rows, rows[:50]]).replace(INITIALS),
        lambda rows: pd.concat([rows, rows[:80].assign(age=99)]).drop(columns="email"),  # they answered twice
        lambda rows: rows.drop(columns=["id", "email"]).assign(wave=2),
    ],
)
def test_people_whom_two_vendors_have_count_once(project, people, change):
    people = people.assign(serial_age=people.id + 0.5)
    draft(project, a_csv=people[:200], b_csv=change(people[150:400]))
    assert sorted(everyone(project).serial_age.astype(float)) == people.serial_age[:400].tolist()


def test_files_that_are_sorted_alike_are_not_taken_for_the_same_people(project, people):
    a, b = (rows.sort_values("sex").assign(id=range(300)) for rows in (people[:300], people[300:600]))
    draft(project, a_csv=a.drop(columns="email"), b_csv=b.drop(columns="email"))
    assert len(everyone(project)) == 600


@pytest.mark.parametrize("ids", [lambda rows: rows.id.map("P-{:05}".format), lambda rows: None])
def test_a_file_whose_people_cannot_be_told_from_the_others_is_excluded(project, people, ids):
    rows = people.drop(columns="email")
    keys, said = draft(project, a_csv=rows[:200], b_csv=rows[100:300], c_csv=rows[150:400].assign(id=ids))
    assert [name for name, source in keys["sources"].items() if source.get("exclude")] == ["c"]
    assert "count twice" in said


def test_rows_without_an_id_are_kept_where_the_ids_show_nobody_twice(project, people):
    rows = people.drop(columns="email").assign(id=people.id.astype(str).where(people.id % 5 > 0), kg=people.id / 7)
    draft(project, a_csv=rows[:200], b_csv=rows[200:400])
    assert len(everyone(project)) == 400


def test_a_column_that_repeats_is_no_id(project, people):
    rows = people[["sex", "age"]].assign(household_id=people.id // 2, weight=people.id / 7)
    keys, said = draft(project, a_csv=rows[:200], b_csv=rows[200:400])
    assert "data" not in keys and "No id column" in said
    assert len(everyone(project)) == 400


def test_what_only_looks_alike_is_left_alone(project, people):
    a = people[:200].assign(country=np.resize(["Ireland", "Spain"], 200), smoker=np.resize(["yes", "no"], 200))
    b = people[200:400].assign(country=np.resize(["Iceland", "Spain"], 200), insured=np.resize(["yes", "no"], 200))
    b = (
        b.rename(columns={"sex": "gender"})
        .replace({"Female": "2", "Male": "1"})
        .assign(charge=np.resize(["F", "M"], 200))
    )
    keys, _ = draft(project, a_csv=a, b_csv=b)
    assert keys["sources"]["b"] == {"path": "b.csv", "price": 0.1, "rename": {"gender": "sex"}}
    assert "values" not in keys["sources"]["a"]


def test_two_addresses_that_differ_by_a_dot_stay_two(project, people):
    a, b = (
        people[at : at + 20].assign(email=[f"a{dot}b{n}@example.org" for n in range(20)])
        for at, dot in ((0, "."), (20, ""))
    )
    keys, _ = draft(project, a_csv=a.drop(columns="id"), b_csv=b.drop(columns="id"))
    assert (keys["data"], len(everyone(project))) == ({"id": "email"}, 40)


@pytest.mark.parametrize("price", ["5.", "$5", "$50 per 10 records"])
def test_a_price_may_be_typed_as_a_vendor_quotes_it(project, people, price):
    draft(project, "--price", price, a_csv=people[:9])
    assert everyone(project)._cost.sum() == 45


def test_a_quota_table_gives_the_requirement_and_the_spellings(project, people):
    quotas = "gender,age,count\nwoman,18-44,5\nman,45+,7\n"
    keys, _ = draft(project, "--budget=50", a_csv=people[:200], quotas_csv=quotas)
    assert (keys["budget"], keys["require"]) == (50, [{"table": "quotas.csv"}])
    assert project.run()["state"] == "met"


def test_text_with_a_label_gets_a_goal_and_an_encoder(project, monkeypatch):
    monkeypatch.setattr("acquire.training.pretrained.is_installed", lambda: True)
    texts = [f"this is the review number {n} and it was not at all what the others said of it" for n in range(300)]
    rows = pd.DataFrame({"text": texts, "label": np.resize(["good", "bad"], 300)})
    keys, _ = draft(
        project, train_csv=rows[:50], test_csv=rows[50:100], crowd_csv=rows[100:].rename(columns={"text": "review"})
    )
    assert keys["data"] == {"owned": "train.csv", "validation": "test.csv", "label": "label"}
    assert (keys["goal"], list(keys["sources"])) == ({"metric": "accuracy"}, ["crowd"])
    assert keys["sources"]["crowd"]["rename"] == {"review": "text"}
    assert "MiniLM" in keys["model"]["encoder"]


def test_named_files_are_the_only_ones_read_and_their_text_stays_text(project, people, monkeypatch):
    monkeypatch.chdir(project.write(other_csv=people[:9]).folder)
    odd = people[:40].rename(columns={"sex": 'a"\\ = #'})[['a"\\ = #']].replace({"Male": 'x"]\n[goal]'})
    odd.to_csv("A 'b'.csv", index=False)
    assert CliRunner().invoke(main, ["init", "later/one.toml", "A 'b'.csv"]).exit_code == 0
    keys = tomllib.loads((project.folder / "later/one.toml").read_text())
    assert keys["sources"] == {"a_b": {"path": "../A 'b'.csv", "price": 0.1}}
    assert keys["require"][0]["each"] == {'a"\\ = #': ["Female", 'x"]\n[goal]']}
    assert CliRunner().invoke(main, ["check", "later/one.toml"]).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["--price", "acmee=1"], 'Did you mean "acme"?'), (["absent.csv"], "does not exist"), (["--label=z"], "--label")],
)
def test_nothing_is_written_for_a_wrong_argument(project, people, arguments, said):
    assert said in project.write(acme_csv=people[:9]).invoke("init", *arguments, code=2).stderr
    assert not project.file.exists()


@pytest.mark.parametrize("spanish", ["b", "owned"])
def test_an_initial_is_not_guessed_beside_a_letter_that_is_unexplained(project, people, spanish):
    files = {"a_csv": people[:200], f"{spanish}_csv": people[200:400].replace({"Male": "H", "Female": "M"})}
    keys, said = draft(project, **files)
    assert not any("values" in source for source in keys["sources"].values())
    assert "means by sex" in said


def test_an_address_is_not_matched_to_a_row_number_and_spellings_are_one_files(project, people):
    rows = people.drop(columns="id")
    keys, _ = draft(
        project,
        a_csv=rows[:200],
        b_csv=rows[150:400].replace({"Female": "Woman", "Male": "Man"}),
        c_csv=people[400:600].drop(columns="email").replace({"Female": "Woman"}),
    )
    assert keys["data"]["id"] == "email" and not any("rename" in source for source in keys["sources"].values())
    assert keys["require"][0]["each"]["sex"] in (["Female", "Male"], ["Man", "Woman"])
    assert all("a guess" in line for line in project.file.read_text().splitlines() if line.startswith(("id", "values")))


def test_a_test_file_with_no_labels_is_not_scored_on(project, people):
    rows = people.rename(columns={"sex": "label"})
    keys, said = draft(project, train_csv=rows[:99], test_csv=rows[99:150].drop(columns="label"), a_csv=rows[150:300])
    assert "goal" in keys and "validation" not in keys["data"] and 'has no "label"' in said
