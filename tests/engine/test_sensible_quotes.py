"""Quotes for a panel by margins with age bands, from a catalogue, a database and an agency."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tests.engine.agencies import COLUMNS, EVEN, Agency, campaign, catalogue, finish

BY_CELL, BY_MARGINS = {"count": 20, "each": COLUMNS}, {"count": 240, "proportions": EVEN}
LUCK = 1.02  # a quote is a mean over draws
IN_DATABASE = 150


def market(folder, seed):
    rng = np.random.default_rng(seed)

    def skewed(rows):
        return catalogue(rows, rng.integers(99), **{name: rng.dirichlet([2] * len(v)) for name, v in COLUMNS.items()})

    with closing(sqlite3.connect(folder / "people.db")) as database:
        skewed(IN_DATABASE).to_sql("people", database, index=False)
    url = f"sqlite:///{folder / 'people.db'}"
    return {
        "agency": {"type": Agency(), "price": 9, "min_order": 20},
        "shop": {"path": skewed(600), "price": round(rng.uniform(1, 4), 2)},
        "database": {"type": "sql", "url": url, "table": "people", "key": "id", "price": round(rng.uniform(1, 4), 2)},
    }


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_more_choice_never_raises_a_quote_and_none_buys_more_than_a_source_holds(tmp_path, seed):
    def cost(require, sources):
        quote = campaign(tmp_path, require, sources).plan()
        held = {"database": IN_DATABASE, "shop": 600, "agency": np.inf}
        assert all(each["queries"] <= held[each["source"]] and each["known"] for each in quote["sources"])
        return float(quote["cost"])

    sources = market(tmp_path, seed)
    fewer = {name: sources[name] for name in ("agency", "shop")}
    targeted = sources | {"database": sources["database"] | {"premium": 0.5}}
    costs = [cost(BY_CELL, fewer), cost(BY_CELL, sources), cost(BY_CELL, targeted), cost(BY_MARGINS, targeted)]
    assert (np.array(costs[1:]) <= LUCK * np.array(costs[:-1])).all(), costs


def test_the_database_is_asked_for_bands_and_the_panel_costs_what_was_quoted(tmp_path):
    sources = market(tmp_path, 0)
    sources["database"]["premium"] = 0.5
    quote = (bought := campaign(tmp_path, BY_MARGINS, sources)).plan()
    status, waits = finish(bought, sources["agency"]["type"])
    assert status["state"] == "met" and waits <= 1
    assert float(quote["cost_low"]) <= float(status["spent"]) <= 1.1 * float(quote["cost"])
    assert bought.query("FROM orders WHERE source = 'database' AND orders::TEXT LIKE '%age=%'")[1]
    assert bought.records(exact=True).groupby("region").size().tolist() == [120, 120]
