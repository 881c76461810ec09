"""A mistake in the campaign file shows in a source's first records, and costs at most 5% of the budget."""

import re

import pytest

from acquire.records.spelling import are_near

BLACK = 'count = 100\neach.race = ["White", "Blakc"]'


def stops_early(project):
    status = project.run(code=3)
    assert 0 < float(status["spent"]) <= 0.05 * float(status["budget"])
    assert project.run(code=3)["spent"] == status["spent"]
    return status["reason"]


def apply_its_line(project, reason):
    project.edit("price = 0.1", "price = 0.1\n" + re.search(r"(values|rename) = \{.*?\}( \})?", reason)[0])


def test_a_misspelt_value_is_named_with_the_values_that_came(panel):
    reason = stops_early(project := panel(BLACK))
    assert '"Blakc"' in reason
    assert re.search(r'"White" \(\d+\), "Black" \(\d+\)', reason)
    project.edit("Blakc", "Black")
    assert project.run()["state"] == "met"
    assert len(project.sold()) == len(set(project.sold()))


@pytest.mark.parametrize("theirs", [{"Female": "woman"}, {"Female": "F", "Male": "M"}])
def test_the_line_that_is_shown_makes_what_was_bought_count(panel, people, theirs):
    reason = stops_early(project := panel(rows=people.replace(theirs)))
    apply_its_line(project, reason)
    status = project.json("status")
    assert sum(group["have"] for group in status["groups"]) == status["queries"]
    assert project.run()["state"] == "met"


def test_values_that_fit_nothing_are_shown(panel, people):
    reason = stops_early(panel(rows=people.replace({"Female": "2", "Male": "1"})))
    assert re.search(r'sex = "[12]" \(\d+\), "[12]" \(\d+\)', reason)


def test_shares_under_each_are_refused_before_anything_is_spent(panel):
    assert "write `proportions`" in panel("count = 100\neach = { sex = { Female = 0.51 } }").refusal()


@pytest.mark.parametrize("listed", ['["White", "Inuit"]', '"Inuit"'])
def test_a_group_that_is_only_rare_is_still_found(panel, listed):
    assert panel(f"count = 20\neach.race = {listed}", budget=900).run()["state"] == "met"


def test_two_values_that_do_differ_can_be_declared_so(panel, people):
    rows = people.replace({"Black": "Slovakia", "Inuit": "Slovakian"})
    project = panel(
        'count = 3\neach.race = "Slovakian"', rows.sort_values("race", key=lambda race: race == "Slovakian")[3600:]
    )
    assert "trial = false" in stops_early(project)
    project.edit("price = 0.1", "price = 0.1\ntrial = false")
    assert project.run()["state"] == "met"


def test_another_name_for_the_id_is_explained_and_rename_recovers_the_records(panel, people):
    project = panel(rows=people.rename(columns={"id": "respondent_id"}))
    reason = stops_early(project)
    assert "rejected: no id" in reason
    assert project.rows("SELECT DISTINCT reason FROM rejections") == [("id",)]
    apply_its_line(project, reason)
    status = project.run()
    assert status["sources"][0]["rejected"] == 0
    assert status["queries"] == len(project.records())


def test_no_large_order_follows_a_bad_delivery(project):
    project.write(
        'budget = 900\ndata.id = "id"\nrequire = [{ count = 400 }]\n'
        'sources.agency = { type = "folder", path = "orders", settle = 0, price = 2, in_parts = false }'
    )
    project.run(code=4)
    ((key, count),) = project.rows("SELECT order_id, count FROM orders")
    assert 2 * count <= 45
    (project.folder / "orders" / key / "batch.csv").write_text("ref,x\n" + "".join(f"{n},1\n" for n in range(count)))
    status = project.run(code=3)
    assert (status["committed"], project.row("SELECT count(*) FROM orders")) == ("0.00", (1,))
    assert 'no column "id"' in status["reason"]


def test_one_source_with_other_words_is_set_aside_and_the_rest_go_on(panel, people):
    project = panel(
        rows=people[:2000].replace({"Female": "woman"}), settings='[sources.shop]\npath = "shop.csv"\nprice = 0.5'
    )
    status = project.write(shop_csv=people[2000:]).run()
    assert 'values = { sex = { woman = "Female" } }' in " ".join(status["warnings"])


def test_while_a_group_is_unseen_only_a_tenth_is_asked_for_at_a_time(panel):
    from acquire import Campaign

    asked = []
    project = panel('count = 10\neach.race = ["White", "Martian"]', budget=100)
    Campaign(project.file).run(approve=lambda most, quote: asked.append((most, quote)) or len(asked) < 3)
    assert [most for most, _ in asked] == [10, 10, 10]
    assert '"Black" (' in " ".join(asked[1][1]["warnings"])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Iran", "Iraq"),
        ("Class A", "Class B"),
        ("18-24", "18-25"),
        ("Gambia", "Zambia"),
        ("car", "carpet"),
        ("A+", "A-"),
        ("1.5 kg", "15 kg"),
    ],
)
def test_values_that_differ_on_purpose_are_not_near(one, other):
    assert not are_near(one, other)


def test_check_lists_every_fault_at_once(project, people):
    project.write(
        """
        budget = 10
        data.id = "id"
        require = [{ count = 5, each.sex = ["Female", "Male"] }]
        sources.a = { path = "a.csv", price = 1 }
        sources.b = { path = "b.csv", price = 1 }
        sources.c = { path = "absent.csv", price = 1 }
        sources.d = { path = "a.csv", price = 1, rename.ref = "id", seperator = ";" }
        """,
        a_csv=people[:9].rename(columns={"id": "person_id"}),
        b_csv=people[:9].rename(columns={"sex": "gender"}),
    )
    lines = project.refusal("check").splitlines()
    assert [re.search(r"\[sources\.(\w)\]", line)[1] for line in lines] == list("abcdd")
    assert 'rename = { person_id = "id" }' in lines[0]


TWO = 'budget = 1000\ndata.id = "id"\nrequire = [{ count = 190 }]\n[sources.a]\npath = "a.csv"\nprice = 1\n'


@pytest.mark.parametrize("columns", [["id", "sex"], ["id", "sex", "age"]])
def test_the_same_people_in_other_words_are_not_taken_for_different_ones(project, people, columns):
    other = people[79:200][columns].replace({"Male": "M", "Female": "F"})
    project.write(TWO + '[sources.b]\npath = "b.csv"\nprice = 1', a_csv=people[:100][columns], b_csv=other)
    assert project.run()["queries"] == project.records().id.nunique() == 190


@pytest.mark.parametrize("second", ['path = "panel.csv"', 'type = "panel.py:Panel"\nfile = "panel.csv"'])
def test_sources_that_number_their_own_rows_are_noticed(panel, people, second):
    project = panel(rows=people[100:200].assign(id=range(100)))
    project.write(f"{TWO}[sources.b]\n{second}\nprice = 2", a_csv=people[:100])
    assert 'id_scope = "source"' in project.refusal()
    (spent,) = project.row("SELECT coalesce(sum(amount), 0) FROM charges")
    assert bool(spent) == ("Panel" in second)
    assert 'id_scope = "source"' in project.refusal()
    assert project.row("SELECT coalesce(sum(amount), 0) FROM charges") == (spent,)
    project.edit('data.id = "id"', 'data = { id = "id", id_scope = "source" }')
    assert project.run()["queries"] == len(project.records()) == 190


@pytest.mark.slow
def test_only_the_file_that_numbers_its_own_rows_is_told_to_keep_its_ids_apart(project, people):
    rows = people.drop(columns="email").assign(who=people.id + 0.5)
    sources = "".join(f'[sources.{name}]\npath = "{name}.csv"\nprice = 1\n' for name in "bc")
    project.write(TWO + sources, a_csv=rows[:100], b_csv=rows[200:280].assign(id=range(80)), c_csv=rows[79:110])
    (said,) = project.refusal("check").splitlines()
    assert 'add to [sources.b]: id_scope = "source"' in said
    project.edit("[sources.b]", '[sources.b]\nid_scope = "source"')
    assert project.run()["queries"] == project.records().who.nunique() == 190
    project.invoke("erase", "--where", "who = 205.5", "--yes")
    assert {5.5, 205.5} & set(project.records().who.astype(float)) == {5.5}


def test_an_id_that_shows_the_same_people_is_advised_before_a_scope(project, people):
    project.write(
        TWO + '[sources.b]\npath = "b.csv"\nprice = 1', a_csv=people[:100], b_csv=people[79:200].assign(id=range(121))
    )
    said = project.refusal("check")
    assert 'id = "email"' in said and "id_scope" not in said


@pytest.mark.parametrize("shared", [1, 2, 21])
def test_a_few_shared_men_in_other_words_are_the_same_men(project, people, shared):
    men = people.query("sex == 'Male'")[["id", "sex"]]
    other = men[100 - shared : 200].replace({"Male": "M"})
    assert project.write(TWO + '[sources.b]\npath = "b.csv"\nprice = 1', a_csv=men[:100], b_csv=other).json("check")[
        "ok"
    ]


@pytest.mark.parametrize(
    ("require", "theirs", "said"),
    [
        ('each.race = ["White", "Black"]', {"Black": "Afro-Caribbean"}, r'fitted race=Black.*"Afro-Caribbean" \(\d+\)'),
        ('each.race = ["White", "Asian"]', {"Asian": "Asian or Pacific"}, '"Asian or Pacific" = "Asian"'),
        ('each.sex = ["Female", "Male"]', {"Female": "Frau", "Male": "Mann"}, r'Frau = "\?", Mann = "\?"'),
        ("where = \"race = 'Blakc'\"", {}, r'"Black" \(\d+\)'),
        ('where = "agee > 60"\n[[require]]\ncount = 900', {}, 'no column "agee". Did you mean "age"'),
        ("proportions = { gender.Male = 0.5, race.Black = 0.5 }", {}, 'Did you mean "sex"'),
    ],
)
def test_a_group_that_never_comes_stops_the_run_though_others_do(panel, people, require, theirs, said):
    assert re.search(said, stops_early(panel(f"count = 100\n{require}", people.replace(theirs), budget=600)))


def test_the_line_that_is_shown_keeps_what_the_source_maps_already(panel, people):
    reason = stops_early(panel(rows=people.replace({"Female": "woman", "Male": "1"}), settings='values.sex.1 = "Male"'))
    assert 'with: values = { sex = { 1 = "Male", woman = "Female" } }' in reason


@pytest.mark.parametrize(
    ("require", "change"),
    [
        ('count = 300\neach.sex = ["Female", "Male"]', lambda rows: rows[:3000].sort_values("sex")),
        ('count = 100\neach.race = ["Asian", "White"]', lambda rows: rows.sort_values("race")),
        ('count = 200\n[[require]]\ncount = 200\nwhere = "age > 40"', lambda rows: rows.sort_values("age")),
        ('count = 3\neach.race = "Inuit"', lambda rows: rows[(rows.race != "Inuit") | (rows.id > 900)]),
        (
            'count = 9\neach.race = ["White", "Ireland"]',
            lambda rows: rows[9:].replace({"Black": "Iceland", "Inuit": "Ireland"}),
        ),
    ],
)
def test_sorted_deliveries_and_rare_groups_are_no_mistake(panel, people, require, change):
    assert panel(require, change(people), budget=400).run()["state"] == "met"


def test_a_vendor_that_lacks_a_group_and_has_one_like_it_is_still_used(panel, people):
    shop = '[sources.shop]\npath = "shop.csv"\nprice = 0.5'
    project = panel('count = 100\neach.race = ["White", "Ireland"]', people[:2000].replace({"Black": "Iceland"}), shop)
    status = project.write(shop_csv=people[2000:].query("race == 'Black'").assign(race="Ireland")).run()
    assert status["sources"][0]["kept"] == 100


@pytest.mark.parametrize(("oldest", "code"), [(58, 0), (38, 3)])
def test_a_source_is_set_aside_only_if_most_of_its_records_are_rejected(panel, people, oldest, code):
    rows = people.assign(age=people.age.where(people.id > 3, 99))  # the first few are bad luck
    status = panel(rows=rows, data=f'accept = "age <= {oldest}"').run(code=code)
    assert float(status["spent"]) <= 15 if code else status["state"] == "met"


@pytest.mark.parametrize(
    ("change", "line"),
    [
        (lambda rows: rows.replace({"Female": "2", "Male": "1"}), 'values = { sex = { 1 = "?"'),
        (lambda rows: rows.rename(columns={"sex": "gender"}), 'rename = { gender = "sex" }'),
    ],
)
def test_a_cheap_source_that_was_passed_over_for_its_words_is_named(panel, people, change, line):
    project = panel(rows=change(people[:2000]), settings='[sources.shop]\npath = "shop.csv"\nprice = 0.5')
    assert line in " ".join(project.write(shop_csv=people[2000:]).run()["warnings"])
