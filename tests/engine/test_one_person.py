"""One person is one record, however the vendors write them."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

TWO = """
budget = 1000
data.id = "email"
require = [{ count = %d }]
sources.a = { path = "a.csv", price = 1 }
sources.b = { path = "b.csv", price = 2 }
"""


@pytest.mark.parametrize("theirs", ["Ann@Example.org ", "ANN@EXAMPLE.ORG", "ann @ example.org", "\xa0ann@example.org"])
def test_an_address_in_another_case_or_spacing_is_not_bought_again(project, theirs):
    project.write(TWO % 2, a_csv="email\nann@example.org\n", b_csv=pd.DataFrame({"email": [theirs, "bo@example.org"]}))
    assert project.run()["spent"] == "3.00"
    assert sorted(project.records().email) == ["ann@example.org", "bo@example.org"]


@pytest.mark.parametrize(("theirs", "keys"), [("P{} @Example.org", ""), ("P{}", 'id_case = "ignore"')])
def test_a_database_does_not_sell_owned_people_whom_it_writes_otherwise(project, theirs, keys):
    ids = [theirs.format(number) for number in range(100)]
    project.write(
        f'budget = 500\nrequire = [{{ count = 95 }}]\n[data]\nid = "email"\nowned = "ours.csv"\n{keys}\n'
        '[sources.db]\ntype = "sql"\nurl = "sqlite:///people.db"\ntable = "people"\nprice = 1',
        ours_csv=pd.DataFrame({"email": [each.lower().replace(" ", "") for each in ids[:80]]}),
    )
    with closing(sqlite3.connect(project.folder / "people.db")) as database:
        pd.DataFrame({"email": ids}).to_sql("people", database, index=False)
    assert project.run()["spent"] == "15.00"


def test_other_ids_that_differ_only_in_case_are_named_and_can_be_joined(project):
    project.write(TWO % 3, a_csv="email\nab12\ncd34\n", b_csv="email\nAB12\n")
    assert 'such as "ab12" and "AB12"' in project.run()["warnings"][0].replace('"AB12" and "ab12"', '"ab12" and "AB12"')
    project.edit("data.id", 'data.id_case = "ignore"\ndata.id')
    status = project.run(code=3)
    assert (status["groups"][0]["have"], status["warnings"]) == (2, [])


@pytest.mark.parametrize(("a_csv", "warnings"), [("email\nab12\ncd34\n", 0), ("email\nab12\nAb12\n", 1)])
def test_ids_that_a_source_numbers_itself_are_compared_within_it(project, a_csv, warnings):
    project.write(TWO.replace("price = 2", 'price = 2, id_scope = "source"') % 3, a_csv=a_csv, b_csv="email\nAB12\n")
    assert len(project.run()["warnings"]) == warnings


def test_an_age_is_the_same_person_as_the_band_that_holds_it(project, people):
    rows = people[["email", "age"]]
    bands = pd.cut(rows.age, [0, 24, 34, 54, 99], labels=["18-24", "25-34", "35-54", "55+"])
    project.write(TWO % 150, a_csv=rows[:100], b_csv=rows.assign(age=bands)[50:150])
    assert project.run()["queries"] == project.records().email.nunique() == 150


def test_rows_that_only_share_their_numbers_are_still_told_apart_by_their_bands(project, people):
    rows = people[["id", "age"]].rename(columns={"id": "email"})
    bands = pd.cut(rows.age[100:200], [0, 24, 34, 54, 99], labels=["18-24", "25-34", "35-54", "55+"])
    project.write(TWO % 150, a_csv=rows[:100], b_csv=rows[:100].assign(age=bands.to_numpy()))
    assert 'id_scope = "source"' in project.refusal("check")
