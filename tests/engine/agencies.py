"""An agency in this process, which delivers whatever is open each time that it is told to."""

import itertools

import numpy as np
import pandas as pd

import acquire

COLUMNS = {"sex": ["F", "M"], "age": ["18-34", "35-54", "55+"], "region": ["North", "South"]}
EVEN = {column: dict.fromkeys(values, 1 / len(values)) for column, values in COLUMNS.items()}
_ids = itertools.count()


def person(values, rng, chances=None):
    """With these values, and the others drawn."""
    drawn = {column: rng.choice(listed, p=(chances or {}).get(column)) for column, listed in COLUMNS.items()} | values
    return drawn | {"id": f"p{next(_ids)}", "age": int(drawn["age"][:2]) + int(rng.integers(10)), "good": 1}


def catalogue(rows, seed=0, **chances):
    rng = np.random.default_rng(seed)
    return pd.DataFrame([person({}, rng, chances) for _ in range(rows)])


class Agency(acquire.Source):
    slow = idempotent = takes_lines = True
    concurrency = 100

    def __init__(self, faulty=0.0, lines=True):
        self.faulty, self.takes_lines, self.rng = faulty, lines, np.random.default_rng(0)
        self.orders, self.sent, self.cancelled = {}, {}, []

    def can_target(self, group):
        return bool(group.values)

    def submit(self, order):
        self.orders[order.key] = order
        return order.key

    def poll(self, order, ticket):
        rows = self.sent.get(ticket, [])
        return acquire.Delivery(rows, done=len(rows) == order.count)

    def cancel(self, order, ticket):
        self.cancelled.append(ticket)

    def deliver(self, most=None):
        for key, order in self.orders.items():
            lines = order.lines or [(order.group, order.count)]
            wanted = [dict(group.values) if group else {} for group, count in lines for _ in range(count)]
            rows = self.sent.setdefault(key, [])
            for values in wanted[len(rows) : most]:
                rows.append(person(values, self.rng) | {"good": int(self.rng.random() >= self.faulty)})


def campaign(folder, require, sources, budget=10_000, **keys):
    data = {"id": "id", "accept": "good = 1"} | keys.pop("data", {})
    require = require if isinstance(require, list) else [require]
    keys |= {"budget": budget, "data": data, "require": require, "sources": sources}
    return acquire.Campaign(keys, ledger=folder / "campaign.duckdb")


def finish(campaign, *agencies):
    """The last status, and how many times the run stopped for deliveries."""
    for waits in range(8):
        if (status := campaign.run(yes=True))["state"] != "waiting":
            return status, waits
        for agency in agencies:
            agency.deliver()
    raise AssertionError(status["reason"])
