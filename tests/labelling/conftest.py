import copy
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import acquire

CLASSES = ["refund", "lost card", "other"]


class Labeller(acquire.Source):
    """Right `right` of the time, as a function of the record and the turn. It keeps its own books."""

    idempotent = True

    def __init__(self, truth, right, seed, workers=1, slow=False):
        self.truth, self.right, self.seed, self.workers, self.slow = truth, right, seed, workers, slow
        self.asked, self.orders, self.ready, self.seen = Counter(), {}, set(), []
        self.say, self.fault = lambda label, record: label, None

    def fetch(self, order):
        if self.fault:
            raise self.fault
        if order.key not in self.orders:
            self.seen += order.records
            self.orders[order.key] = [self._answer(record) for record in order.records]
        return self.orders[order.key]

    def submit(self, order):
        self.fetch(order)
        return order.key

    def poll(self, order, ticket):
        return acquire.Delivery(self.orders[ticket] if ticket in self.ready else [], done=ticket in self.ready)

    def _answer(self, record):
        row, turn = record["id"], self.asked[record["id"]]
        self.asked[row] += 1
        rng, worker = np.random.default_rng([self.seed, row, turn]), (row + turn) % self.workers
        right = self.right[worker] if isinstance(self.right, list) else self.right
        label = self.truth[row] if rng.random() < right else rng.choice([c for c in CLASSES if c != self.truth[row]])
        answer = {"_record": record["_record"], "label": self.say(str(label), record)}
        return answer | ({"worker": f"w{worker}"} if self.workers > 1 else {})


class Team:
    """Tickets in three clusters that overlap, an LLM, a crowd and an expert."""

    def __init__(self, folder, size=400):
        rng = np.random.default_rng(0)
        kinds = rng.integers(3, size=size)
        points = np.eye(3)[kinds] * 1.6 + rng.normal(size=(size, 3)) * 0.6
        self.table = pd.DataFrame(points, columns=["a", "b", "c"]).round(3).rename_axis("id").reset_index()
        self.truth, self.folder = np.array(CLASSES)[kinds], folder
        self.llm, self.expert = Labeller(self.truth, 0.8, 1), Labeller(self.truth, 1, 2)
        self.crowd = Labeller(self.truth, [0.9, 0.85, 0.9, 0.33], 3, workers=4)
        self.terms = {
            "budget": 30,
            "data": {"id": "id", "label": "intent", "unlabelled": self.table, "classes": CLASSES},
            "goal": {"metric": "right_labels"},
            "labellers": {
                "llm": {"type": self.llm, "price": 0.002},
                "crowd": {"type": self.crowd, "price": 0.04, "most_per_record": 3},
                "expert": {"type": self.expert, "price": 0.5, "trusted": True},
            },
        }

    @property
    def campaign(self):
        return acquire.Campaign(self.terms, ledger=self.folder / "tickets.duckdb")

    def run(self, **options):
        """Run it, and check that the books are the labellers' own and that none was asked too often."""
        status = self.campaign.run(**options or {"yes": True})
        for row in status["sources"]:
            if terms := self.terms["labellers"].get(row["source"]):
                asked = terms["type"].asked
                assert float(row["spent"]) + float(row["committed"]) == pytest.approx(asked.total() * terms["price"])
                assert max(asked.values(), default=0) <= terms.get("most_per_record", 1)
        assert float(status["spent"]) + float(status["committed"]) <= self.terms["budget"]
        return status

    def hurried(self, rounds=3):
        """For a test that is not about routing: left alone, it takes a dozen rounds."""
        self.terms["goal"]["rounds"] = rounds
        return self

    def share_right(self):
        records = self.campaign.records()
        return float(np.mean(records.intent == self.truth[records.id]))


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    team = Team(tmp_path_factory.mktemp("finished"))
    team.status = team.run()
    return team


@pytest.fixture
def finished_team(_finished, tmp_path_factory):
    """A copy of one that has run its campaign as it stands. `status` is what the run returned."""
    team = copy.deepcopy(_finished)
    team.folder = shutil.copytree(_finished.folder, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)
    return team


@pytest.fixture
def small_team(tmp_path):
    return Team(tmp_path, size=120)
