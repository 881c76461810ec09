import json

import numpy as np
import pandas as pd
import pytest

VENDOR = """
import json, pathlib, acquire

class Acme(acquire.Source):
    def __init__(self, script: list = []) -> None:
        self.log = pathlib.Path(__file__).with_name("calls.jsonl")
        self.script = script

    def fetch(self, order):
        calls = len(self.log.read_text().splitlines()) if self.log.exists() else 0
        with self.log.open("a") as log:
            log.write(json.dumps({"key": order.key, "count": order.count, "cursor": order.cursor}) + "\\n")
        rows = [{"id": f"{calls}-{n}", "colour": ["red", "blue"][(calls + n) % 2]} for n in range(order.count)]
        step = self.script[calls] if calls < len(self.script) else "rows"
        if step.startswith("raise"):
            exec(step)
        return eval(step)

class Idempotent(Acme):
    idempotent = True
"""


@pytest.fixture
def things():
    """2,000 things with ids: half red, two fifths blue and a tenth green."""
    rng = np.random.default_rng(0)
    colours = rng.permutation(["red"] * 1000 + ["blue"] * 800 + ["green"] * 200)
    return pd.DataFrame({"id": range(2000), "colour": colours, "size": rng.integers(1, 100, 2000)})


@pytest.fixture
def shop(project, things):
    return project.write(
        """
        budget = 100
        [data]
        id = "id"
        [[require]]
        count = 20
        each = { colour = ["red", "green"] }
        [sources.shop]
        path = "shop.csv"
        price = 0.07
        """,
        shop_csv=things,
    )


@pytest.fixture
def acme(project):
    """A campaign of a user's own connector, whose first calls each do what a line of `script` says."""

    def write(*script, kind="Acme", settings="", count=40, budget=100):
        text = f'budget = {budget}\ndata.id = "id"\nrequire = [{{ count = {count}, each.colour = ["red", "blue"] }}]\n'
        text += f'[sources.acme]\ntype = "vendors.py:{kind}"\nprice = 0.25\nscript = {json.dumps(script)}\n{settings}'
        project.calls = lambda: [json.loads(line) for line in (project.folder / "calls.jsonl").read_text().splitlines()]
        return project.write(text, vendors_py=VENDOR)

    return write
