"""Simulated labellers for the demo. They look up each digit's true label, and get some of them wrong."""

import csv
import random
from typing import Any

from acquire.sources.base import Order, Source


class Simulated(Source):
    """`right` has each worker's share of right answers. A digit that is hard is hard for them all."""

    idempotent = True

    def __init__(self, right: list[float]) -> None:
        self.right = right

    def open(self) -> None:
        with (self.context.folder / "truth.csv").open() as file:
            self.truth = {int(row["id"]): row["digit"] for row in csv.DictReader(file)}

    def fetch(self, order: Order) -> list[dict[str, Any]]:
        records = order.records or []
        luck, answers = random.Random(f"{self.context.name} {[record['id'] for record in records]}"), []
        first = luck.randrange(len(self.right))
        for turn, record in enumerate(sorted(records, key=lambda record: record["id"]), first):
            worker, hardness = turn % len(self.right), 2 * random.Random(record["id"]).random()
            is_wrong = luck.random() < hardness * (1 - self.right[worker])
            others = [label for label in self.context.classes if label != self.truth[record["id"]]]
            label = luck.choice(others) if is_wrong else self.truth[record["id"]]
            answers.append({"_record": record["_record"], "label": label, "worker": f"w{worker}"})
        return answers
