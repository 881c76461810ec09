"""The types of the status and the quote say what real campaigns give, and a watcher follows a run."""

import typing
from types import UnionType

import numpy as np
import pandas as pd
import pytest

import acquire
from acquire.sources.testing import FakeVendor, read_books


class Recorder(acquire.Watcher):
    def __init__(self):
        self.statuses, self.quotes = [], []

    def quote(self, quote):
        self.quotes.append(quote)

    def progress(self, status):
        self.statuses.append(status)


def misfits(value, kind, place):
    """Where a value is not of its declared type."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (UnionType, typing.Union):
        yield from min(
            (list(misfits(value, part, place)) for part in parts), key=lambda found: (found[:1] == [place], len(found))
        )
    elif origin is typing.Literal:
        yield from [] if value in parts else [place]
    elif not isinstance(value, dict if typing.is_typeddict(kind) else float | int if kind is float else origin or kind):
        yield place
    elif typing.is_typeddict(kind):
        hints = typing.get_type_hints(kind)
        yield from (f"{place}.{key}" for key in (value.keys() - hints.keys()) | (kind.__required_keys__ - value.keys()))
        for key in value.keys() & hints.keys():
            yield from misfits(value[key], hints[key], f"{place}.{key}")
    elif parts:
        for item in value.values() if origin is dict else value:
            yield from misfits(item, parts[-1], f"{place}[]")


def table(start, count):
    x = np.random.default_rng(start).normal(size=(count, 6))
    return pd.DataFrame(x, columns=list("xabcde")).assign(id=range(start, start + count), y=(x.sum(axis=1) > 0) * 1)


VENDOR = {"type": FakeVendor, "price": 0.1}
CAMPAIGNS = {
    "agency": {
        "data": {"id": "id", "accept": "x > -1"},
        "require": [{"count": 20, "each": {"group": ["a", "b"]}}],
        "sources": {
            "agency": {"type": "folder", "path": "orders", "price": 0.2, "lead_time": "3 days"},
            "shop": VENDOR | {"groups": {"a": 1}, "tells_shares": True},
        },
    },
    "short": {"budget": 1, "require": [{"count": 20}], "sources": {"shop": VENDOR}},
    "score": {
        "data": {"id": "id", "label": "y", "owned": table(0, 30), "validation": table(100, 200)},
        "goal": {"target": 0.95, "rounds": 2},
        "model": {"estimator": "sklearn.linear_model.LogisticRegression", "jobs": 1},
        "sources": {name: {"path": table(start, 300), "price": 0.05} for name, start in (("a", 1000), ("b", 2000))},
    },
    "labels": {
        "data": {"id": "id", "label": "y", "unlabelled": table(0, 150).drop(columns="y"), "classes": ["0", "1"]},
        "goal": {"metric": "right_labels", "target": 0.9},
        "labellers": {"llm": VENDOR | {"price": 0.01, "accuracy": 0.8}, "expert": VENDOR | {"trusted": True}},
    },
}


@pytest.mark.parametrize("name", CAMPAIGNS)
def test_every_key_of_a_real_result_is_declared_with_its_type(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    campaign, seen = acquire.Campaign({"budget": 40} | CAMPAIGNS[name], ledger="campaign.duckdb"), Recorder()
    quotes = [campaign.plan()]
    statuses = [campaign.status(), campaign.run(), campaign.run(yes=True, watcher=seen), campaign.status()]
    assert seen.quotes and seen.statuses
    for kind, results in ((acquire.Status, statuses + seen.statuses), (acquire.Quote, quotes + seen.quotes)):
        for result in results:
            assert list(misfits(result, kind, kind.__name__)) == []


def test_a_watcher_that_fails_leaves_no_order_in_doubt(tmp_path, monkeypatch):
    class Fails(acquire.Watcher):
        def progress(self, status):
            if status["committed"] != "0.00":
                raise ZeroDivisionError

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("acquire.engine.run_log.SNAPSHOT_SECONDS", 0)
    keys = {"budget": 40, "require": [{"count": 20}], "sources": {"shop": VENDOR | {"latency": 0.2}}}
    campaign = acquire.Campaign(keys, ledger="campaign.duckdb")
    with pytest.raises(ZeroDivisionError):
        campaign.run(yes=True, watcher=Fails())
    assert campaign.run(yes=True)["orders_in_doubt"] == 0
    assert sum(charge["records"] for charge in read_books("books.sqlite")) == 20
