"""What a campaign buys and exports is a function of the facts and today's campaign file, and of nothing else.

Each random market is played twice: straight through, and with disturbances that should change nothing.
ACQUIRE_HISTORIES=50 makes a longer run.
"""

import os
import random
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import acquire
from acquire.engine.goals.score.goal import ScoreGoal
from acquire.engine.run_log import RunLog
from acquire.engine.scoring.scorer import Scorer
from acquire.ledger.journal import Journal
from acquire.training import label_check

HISTORIES = int(os.environ.get("ACQUIRE_HISTORIES", 4))
CLASSES = np.array(list("abcd"))


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def one_reference(monkeypatch):
    """The label check's models take most of a restart's time, and depend only on the trusted records."""
    real, made = label_check._Reference, {}

    def reference(model, task, trusted):
        key = trusted.drop(columns=[name for name in trusted if name.startswith("_")]).to_csv()
        if key not in made:
            made[key] = real(model, task, trusted)
        return made[key]

    monkeypatch.setattr(label_check, "_Reference", reference)


def blobs(start, count, wrong=0.0, shares=None):
    rng = np.random.default_rng(start)
    truth = rng.choice(4, count, p=shares)
    table = pd.DataFrame(rng.normal(size=(count, 12)) + 2.2 * np.eye(12)[truth]).add_prefix("x")
    labels = np.where(rng.random(count) < wrong, rng.integers(4, size=count), truth)
    return table.assign(id=10 * np.arange(start, start + count) + truth, y=CLASSES[labels])


def nearest_mean(train, validation, features):
    points, labels = train[features].to_numpy(), train.y.to_numpy(str)
    classes, counts = np.unique(labels, return_counts=True)
    means = np.array([points[labels == each].mean(axis=0) for each in classes])
    distances = ((validation[features].to_numpy()[:, None] - means) ** 2).sum(axis=2)
    return classes[(distances / 2 - np.log(counts)).argmin(axis=1)]


class Market:
    """Two or three vendors, of which some have wrong labels. The seed chooses the kind of goal."""

    def __init__(self, folder, seed):
        self.folder, self.rng = folder, random.Random(seed)
        kind = ["budget", "target", "shared pool", "groups"][seed % 4]
        shares = [0.32, 0.32, 0.32, 0.04] if kind == "groups" else None
        blobs(seed, 200 if shares else 40, shares=shares).to_csv(folder / "owned.csv", index=False)
        blobs(5000, 300).to_csv(folder / "validation.csv", index=False)
        self.sources = {}
        for at, name in enumerate(self.rng.sample(["acme", "crowd", "zenith"], 3 if kind == "budget" else 2)):
            wrong = 0 if at == 0 else self.rng.choice([0.3, 0.5, 1])
            blobs(10_000 * (at + 1) + seed, 1200, wrong, shares).to_csv(folder / f"{name}.csv", index=False)
            self.sources[name] = {"path": str(folder / f"{name}.csv"), "price": Decimal(9 - 3 * at) / 100}
            if kind == "shared pool":
                self.sources[name]["pool"] = "all"
        self.goal = {"rounds": 2}
        if kind == "target":
            self.goal = {"target": 0.86, "rounds": 2}
        if kind == "groups":
            self.goal = {"metric": "recall", "rounds": 2, "group": [{"each": {"y": ["a", "d"]}, "target": 0.72}]}

    def keys(self, scale=1, reverse=False):
        sources = {name: terms | {"price": terms["price"] * scale} for name, terms in self.sources.items()}
        tables = {name: str(self.folder / f"{name}.csv") for name in ("owned", "validation")}
        return {
            "budget": 50 * scale,
            "data": {"id": "id", "label": "y", **tables},
            "goal": self.goal,
            "model": {"type": "python", "function": nearest_mean, "jobs": 1},
            "sources": dict(reversed(sources.items())) if reverse else sources,
        }

    def edited(self, keys):
        """A mistake that changes what the records already bought are worth."""
        name = self.rng.choice(sorted(keys["sources"]))
        change = self.rng.choice([{"values": {"y": {"a": "b", "b": "a"}}}, {"exclude": True}, {"trial": False}])
        return keys | {"sources": keys["sources"] | {name: keys["sources"][name] | change}}


class Worker(acquire.Source):
    """Its answer depends only on the record, and on how often it has been asked about it."""

    def __init__(self, right):
        self.right, self.asked = right, Counter()

    def fetch(self, order):
        answers = []
        for record in order.records:
            number = int(record["id"])
            self.asked[number] += 1
            rng = random.Random(f"{self.right} {number} {self.asked[number]}")
            label = CLASSES[number % 10] if rng.random() < self.right else rng.choice(CLASSES)
            answer = {"label": str(label), "confidence": rng.random(), "worker": f"w{self.asked[number]}"}
            answers.append(answer | {"_record": record["_record"]})
        return answers


class LabelMarket:
    """Records with no labels: for counts from labellers with thresholds, or for a goal from `[labellers]`."""

    def __init__(self, folder, seed):
        self.folder, self.rng = folder, random.Random(seed)
        self.kind = ["thresholds", "counts", "right_labels", "accuracy"][seed % 4]
        for at, name in enumerate(("acme", "zenith")):
            blobs(10_000 * (at + 1) + seed, 300).drop(columns="y").to_csv(folder / f"{name}.csv", index=False)

    def keys(self, scale=1, reverse=False):
        def listed(entries):
            return dict(reversed(entries.items())) if reverse else entries

        def cents(count):
            return Decimal(count) / 100 * scale

        keys = {"budget": 40 * scale, "data": {"id": "id", "label": "y"}}
        sources = {name: {"path": str(self.folder / f"{name}.csv"), "price": cents(1)} for name in ("acme", "zenith")}
        if self.kind in ("thresholds", "counts"):
            keys["require"] = [{"count": 30, "each": {"y": ["a", "b"]}}]
        else:
            keys["goal"] = {"metric": self.kind, "rounds": 3}
            keys["data"] |= {"unlabelled": sources["acme"]["path"], "classes": CLASSES.tolist()}
        if self.kind == "thresholds":
            for terms, right in zip(sources.values(), (0.8, 0.9), strict=True):
                terms |= {"kind": "autolabelled", "label_price": cents(4), "threshold": 0.3}
                terms["labeller"] = {"type": Worker(right)}
            return keys | {"sources": listed(sources)}
        if self.kind == "counts":
            keys["sources"] = listed({name: terms | {"kind": "unlabelled"} for name, terms in sources.items()})
        if self.kind == "accuracy":
            keys["model"] = {"type": "python", "function": nearest_mean, "jobs": 1}
        labellers = {
            "crowd": {"type": Worker(0.7), "price": cents(2), "most_per_record": 3},
            "expert": {"type": Worker(1), "price": cents(20), "trusted": True},
        }
        return keys | {"labellers": listed(labellers)}

    def edited(self, keys):
        section = "sources" if self.kind == "thresholds" else "labellers"
        name = self.rng.choice(sorted(keys[section]))
        change = {"threshold": self.rng.choice([0, 0.9])}
        if section == "labellers":
            change = self.rng.choice([{"values": {"a": "b", "b": "a"}}, {"exclude": True}])
        return keys | {section: keys[section] | {name: keys[section][name] | change}}


def outcome(campaign, status, scale=1):
    bought, exported = campaign.records(all=True), campaign.records()
    return {
        "state": status["state"],
        "score": status["score"],
        "spent": Decimal(status["spent"]) / scale,
        "bought": sorted(zip(bought.id, bought._source, bought._round, strict=True)),
        "answers": campaign.query("SELECT id, label FROM labels JOIN records ON record = _record ORDER BY ALL")[1],
        "exported": sorted(zip(exported.id, exported.y.fillna(""), strict=True)),
    }


def kill_after(patch, owner, method, is_due):
    """The run dies once the method has returned and its work is on disk."""
    real = getattr(owner, method)

    def dying(self, *arguments):
        answer = real(self, *arguments)
        if is_due():
            self.opened.journal.commit()
            raise Killed
        return answer

    patch.setattr(owner, method, dying)


def histories(kind, quick):
    slow = [pytest.param(kind, seed, marks=pytest.mark.slow) for seed in range(HISTORIES) if seed != quick]
    return [(kind, quick), *slow]


@pytest.mark.parametrize(("kind", "seed"), [*histories(Market, quick=1), *histories(LabelMarket, quick=0)])
def test_restarts_undone_edits_the_order_of_sources_and_the_scale_of_money_change_nothing(
    tmp_path, monkeypatch, request, kind, seed
):
    market = kind(tmp_path, seed)
    plain = acquire.Campaign(market.keys(), tmp_path / "plain.duckdb")
    expected = outcome(plain, plain.run(yes=True))
    assert expected["bought"]

    scale = market.rng.choice([Decimal("0.01"), 7, 1000])
    keys, ledger = market.keys(scale, reverse=True), tmp_path / "other.duckdb"
    kill_after(monkeypatch, RunLog, "end", lambda: True)
    if request.node.get_closest_marker("slow"):
        kill_after(monkeypatch, RunLog, "begin", lambda: market.rng.random() < 0.3)
        kill_after(monkeypatch, Scorer, "train", lambda: market.rng.random() < 0.2)
    status, restarts = None, 0
    while status is None:
        try:
            status = acquire.Campaign(keys, ledger).run(yes=True)
        except Killed:
            restarts += 1
            assert acquire.Campaign(market.edited(keys), ledger).status()["edited"]
    assert restarts
    assert outcome(acquire.Campaign(keys, ledger), status, scale) == expected


@pytest.mark.slow
def test_a_layout_that_was_chosen_under_an_undone_edit_is_dropped(tmp_path):
    market = Market(tmp_path, 2)
    keys, ledger = market.keys(), tmp_path / "c.duckdb"
    before = acquire.Campaign(keys, ledger).run(yes=True)
    good = next(iter(keys["sources"]))
    mistaken = keys | {"sources": keys["sources"] | {good: keys["sources"][good] | {"values": {"y": {"a": "b"}}}}}
    assert good not in before["layout"]["noisy"]
    assert good in acquire.Campaign(mistaken, ledger).run(approve=0)["layout"]["noisy"]
    after = acquire.Campaign(keys, ledger).run(approve=0)
    assert (after["layout"], after["score"]) == (before["layout"], before["score"])


@pytest.mark.slow
def test_asking_a_goal_writes_nothing(tmp_path, monkeypatch):
    asked, real = [], ScoreGoal.next_step

    def forbidden(*_):
        raise AssertionError("a goal wrote to the ledger")

    def next_step(goal):
        with monkeypatch.context() as patch:
            for method in ("add", "save", "commit", "_later"):
                patch.setattr(Journal, method, forbidden)
            asked.append(step := real(goal))
            goal.details()
        return step

    monkeypatch.setattr(ScoreGoal, "next_step", next_step)
    campaign = acquire.Campaign(Market(tmp_path, 3).keys(), tmp_path / "c.duckdb")
    campaign.run(yes=True)
    assert {type(step).__name__ for step in asked} == {"Buy", "Train", "Decide", "Stop"}
    assert "furthest from its target: y=d" in " ".join(campaign.sql("FROM layouts").reason)
