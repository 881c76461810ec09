"""Whole campaigns on real data, from the command line."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from acquire import Campaign, make_sampler

RACES, SEXES = ["African-American", "Caucasian", "Hispanic", "Other"], ["Female", "Male"]


@pytest.fixture(scope="module")
def flights(shared):
    return pd.read_parquet(shared / "data/nycflights13.parquet", columns=["carrier", "dest_state"])


@pytest.mark.parametrize(
    ("sampler", "shares"),
    [
        ("auto", ""),
        ("auto", 'shares = "learn"'),
        ("ratiocoll", ""),
        pytest.param("epsilon-greedy", 'shares = "learn"', marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_flights_fill_twenty_states(project, shared, flights, sampler, shares):
    states = flights.dest_state.value_counts().index[:20].tolist()
    project.write(f"""
        budget = 500
        strategy.sampler = "{sampler}"
        require = [{{ count = 100, each.dest_state = {states} }}]
        [sources.flights]
        path = "{shared / "data/nycflights13.parquet"}"
        split_by = "carrier"
        price = 0.01
        {shares}
    """)
    status = project.run()
    bought = project.records()
    assert len(status["sources"]) == 16
    assert Decimal(status["spent"]) == Decimal("0.01") * len(bought)
    assert (bought._source == "flights/" + bought.carrier).all()
    counts = bought.dest_state.value_counts()
    assert [group["have"] for group in status["groups"]] == counts[states].tolist()
    assert counts[states].min() >= 100
    assert project.records(exact=True).dest_state.value_counts().to_dict() == dict.fromkeys(states, 100)
    if sampler != "auto":
        assert project.row("SELECT max(count) FROM orders") == (1,)


def test_compas_from_overlapping_vendors_is_balanced(project, shared):
    people = pd.read_csv(shared / "data/compas.csv")
    vendors = {
        "north": (people[people.id % 3 != 0], "0.02"),
        "young": (people[people.age < 30], "0.015"),
        "women": (people[people.sex == "Female"], "0.05"),
        "minority": (people[people.race.isin(["Hispanic", "Other"])], "0.11"),
    }
    owned = people[:300]
    sources = "".join(
        f'sources.{name} = {{ path = "{name}.csv", price = {price} }}\n' for name, (_, price) in vendors.items()
    )
    project.write(
        f'budget = 250\ndata = {{ id = "id", owned = "owned.csv" }}\n{sources}'
        f'require = [{{ count = 55, each = {{ race = {RACES}, sex = {SEXES} }} }}, {{ count = 400, where = "age < 25" }}]',
        owned_csv=owned,
        **{f"{name}_csv": rows for name, (rows, _) in vendors.items()},
    )
    quote = project.json("plan")
    status = project.run()
    everything = project.records(owned=True)
    assert everything.id.is_unique
    assert everything[everything.race.isin(RACES)].groupby(["race", "sex"]).size().min() >= 55
    assert (everything.age < 25).sum() >= 400
    assert status["queries"] + 300 == len(everything)
    assert Decimal(status["spent"]) == sum(
        source["queries"] * Decimal(vendors[source["source"]][1]) for source in status["sources"]
    )
    assert float(status["spent"]) == pytest.approx(float(quote["cost"]), rel=0.2)


@pytest.mark.slow
def test_a_score_on_adult_is_met_from_a_clean_and_a_noisy_pool(project, shared):
    adult = pd.read_csv(shared / "data/adult.csv").sample(frac=1, random_state=0).rename_axis("id").reset_index()
    noisy = adult[20_000:40_000].copy()
    flipped = np.random.default_rng(0).random(len(noisy)) < 0.15
    noisy.loc[flipped, "income"] = noisy.income[flipped].map({"<=50K": ">50K", ">50K": "<=50K"})
    project.write(
        """
        budget = 3000
        data = { id = "id", label = "income", owned = "owned.csv", validation = "test.csv" }
        goal = { metric = "accuracy", target = 0.835, penalty = 20000 }
        model = { estimator = "sklearn.tree.DecisionTreeClassifier", params.min_samples_leaf = 20 }
        sources.clean = { path = "clean.csv", price = 0.20 }
        sources.noisy = { path = "noisy.csv", price = 0.04 }
        """,
        owned_csv=adult[:200],
        test_csv=adult[200:5200],
        clean_csv=adult[5200:20_000],
        noisy_csv=noisy,
    )
    status = project.run()
    assert status["score_interval"][0] < status["score"] >= 0.835
    assert len(project.records()) + 200 == sum(status["used"].values())
    assert len(project.records(all=True)) + 200 == sum(pool["have"] for pool in status["pools"])
    assert project.run() == status


@pytest.mark.parametrize("sampler", ["auto", pytest.param("ratiocoll", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_the_engine_pays_what_the_simulation_says(tmp_path, flights, sampler):
    flights = flights.sample(100_000, random_state=0)
    states = flights.dest_state.value_counts().index[3:11].tolist()
    counts = pd.crosstab(flights.carrier, flights.dest_state)
    shares, rng = counts[states].div(counts.sum(axis=1), axis=0).to_numpy(), np.random.default_rng(0)

    def simulate(seed):
        left = np.c_[counts[states], counts.sum(axis=1) - counts[states].sum(axis=1)]
        supply = left.sum(axis=1)
        playing = make_sampler(
            sampler, costs=np.ones(len(shares)), needs=[50] * 8, shares=shares, supply=supply, seed=seed
        )
        while (wanted := playing.ask()).any():
            for source in np.flatnonzero(wanted):
                left[source] -= (drawn := rng.multivariate_hypergeometric(left[source], wanted[source]))
                playing.tell(source, queries=wanted[source], hits=drawn[:-1])
        return supply.sum() - left.sum()

    def buy(seed):
        keys = {"budget": 10_000, "seed": seed, "strategy": {"sampler": sampler}}
        keys |= {"require": [{"count": 50, "each": {"dest_state": states}}]}
        keys |= {"sources": {"flights": {"path": flights, "split_by": "carrier", "price": 1}}}
        return float(Campaign(keys, ledger=tmp_path / f"{seed}.duckdb").run(yes=True)["spent"])

    simulated, paid = [simulate(seed) for seed in range(40)], [buy(seed) for seed in range(12)]
    assert abs(np.mean(paid) - np.mean(simulated)) < 3 * np.std(simulated + paid) * np.sqrt(1 / 40 + 1 / 12)
