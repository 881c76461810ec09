"""A census-like sample from six untidy vendors, on real data and at full size."""

import itertools

import pandas as pd
import pytest

from acquire import Campaign

SOURCES = """
[sources.panel]
path = "panel.csv"
price = 0.04
rename = { "Respondent ID" = "id", Gender = "sex" }
values.sex = { F = "Female", M = "Male" }
[sources.county]
path = "county.csv"
price = 0.08
values.race = { African-American = "Black", Caucasian = "White" }
id_scope = "source"
[sources.survey]
path = "survey.tsv"
price = 0.05
[sources.outreach]
path = "outreach.parquet"
price = 0.15
[sources.api]
type = "panel.py:Panel"
file = "api.csv"
price = 0.03
[sources.agency]
type = "folder"
path = "orders"
settle = 0
price = 0.5
"""
RACES, AGES = ["White", "Black", "Asian-Pac-Islander", "Other"], ["18-24", "25-34", "35-44", "45-54", "55-64", "65+"]


@pytest.fixture(scope="module")
def adult(shared):
    return pd.read_csv(shared / "data/adult.csv", usecols=["age", "sex", "race", "fnlwgt"]).reset_index(names="id")


@pytest.fixture
def vendors(project, panel, shared, adult):
    panel()  # for its connector
    initials = (
        adult[:6000].replace({"Female": "F", "Male": "M"}).rename(columns={"id": "Respondent ID", "sex": "Gender"})
    )
    project.write(
        panel_csv=initials.to_csv(sep=";", index=False),
        county_csv=pd.read_csv(shared / "data/compas.csv"),
        survey_tsv=adult[5000:10000]
        .replace({"Female": "FEMALE"})
        .rename(columns=str.upper)
        .to_csv(sep="\t", index=False),
        outreach_parquet=adult[9000:16000].query("race != 'White'"),
        api_csv=adult[16000:20000],
    )
    return lambda require: project.write(f'budget = 1500\ndata.id = "id"\n[[require]]\n{require}\n{SOURCES}')


def test_2000_by_margins_are_quoted_bought_and_exported_exactly(vendors):
    project = vendors(
        "count = 2000\nproportions.sex = { Female = 0.51, Male = 0.49 }\n"
        "proportions.race = { White = 0.6, Black = 0.3, Asian-Pac-Islander = 0.1 }"
    )
    quote = project.json("plan")
    assert {source["source"]: source["known"] for source in quote["sources"]}["api"] is False
    status = project.run()
    assert float(quote["cost_low"]) <= float(status["spent"]) <= float(quote["cost_high"])
    assert not (project.folder / "orders").exists() or not any((project.folder / "orders").iterdir())
    rows = project.records(exact=True)
    assert rows.sex.value_counts().to_dict() == {"Female": 1020, "Male": 980}
    assert rows.race.value_counts().tolist() == [1200, 600, 200]
    assert rows.query("_source != 'county'").id.is_unique


def test_48_cells_are_bought_at_once_where_they_are_cheap_and_the_rest_in_one_order(vendors):
    cells = pd.DataFrame(itertools.product(["Female", "Male"], RACES, AGES), columns=["sex", "race", "age"])
    project = vendors('table = "quotas.csv"').write(quotas_csv=cells.assign(count=40))
    quote = Campaign(project.file).plan()
    assert float(quote["cost_low"]) >= 48 * 40 * 0.03
    status = project.run(code=4)
    assert sum(group["have"] >= 40 for group in status["groups"] if "race=White" in group["group"]) >= 10
    (order,) = status["open_orders"]
    assert order["count"] == sum(max(40 - group["have"], 0) for group in status["groups"])
    assert float(quote["cost_low"]) <= float(status["spent"]) + float(status["committed"]) <= float(quote["cost_high"])
