"""The scorecard of labellers and workers, and the answers that are very likely wrong."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.core.money import about, exact, from_nanos
from acquire.engine.labelling.job import LabelJob
from acquire.strategies import labels

MOST_WORDS, LONGEST_WORD = 5, 60  # that are shown of the answers that name no class


class LabellerCards:
    def __init__(self, job: LabelJob) -> None:
        self.job, self.answers = job, job.job.answers
        self.given = len(self.answers.record) - len(job.answer_rows)  # labels that came with their records are first

    @cached_property
    def found(self) -> labels.Scorecard:
        return labels.scorecard(self.job.job, self.job.round.consensus)

    def describe(self) -> list[dict[str, Any]]:
        """As `status` and `plan` list them."""
        cards, spent = [], Counter[str]()
        for charge in self.job.view.facts.charges:
            spent[charge.source] += charge.nanos
        for number, (name, card) in enumerate(zip(self.job.names, self.found.labellers, strict=True)):
            if not card.answers or not card.accuracy:
                continue
            workers = [
                {"worker": str(self.job.workers[number][each.worker]), **_judged(each)}
                for each in sorted(card.workers, key=lambda each: each.accuracy.value)
            ]
            cards.append(
                {
                    "labeller": name,
                    "trusted": self.job.job.labellers[number].trusted,
                    **_judged(card),
                    "spent": exact(from_nanos(spent[name])),
                    "no_class": int(np.sum((self.answers.labeller == number) & (self.answers.label < 0))),
                    "no_class_said": self._said_instead(number),
                    "mended": round(card.mended),
                    "cost_per_mended": None if card.cost_per_mended is None else about(card.cost_per_mended),
                    "workers": workers,
                }
            )
        return cards

    def vendors_doubts(self) -> pa.Table:
        """The ledger's table `label_doubts`: labels that a vendor sold with its records."""
        return self._doubts(np.flatnonzero(self.found.is_refundable[: self.given]))

    def answers_doubts(self) -> pa.Table:
        """The ledger's table `answer_doubts`."""
        rows = np.flatnonzero(self.found.is_refundable[self.given :])
        stored = self.job.view.stored.answers.table.take(self.job.answer_rows[rows])
        return (
            self._doubts(rows + self.given)
            .append_column("order", stored["order"])
            .append_column("worker", stored["worker"])
        )

    def _said_instead(self, labeller: int) -> dict[str, int]:
        """Its commonest answers that are no votes. They show a class that is misspelt or missing."""
        is_no_vote = (self.answers.labeller == labeller) & (self.answers.label < 0)
        said = self.job.view.stored.answers.table["label"].take(self.job.answer_rows[is_no_vote[self.given :]])
        return dict(Counter(text[:LONGEST_WORD] for text in said.to_pylist()).most_common(MOST_WORDS))

    def _doubts(self, rows: np.ndarray) -> pa.Table:
        job, records = self.job, self.answers.record[rows]
        return pa.table(
            {
                "record": job.records.numbers[records - job.records.owned],
                "label": job.texts(self.answers.label[rows]),
                "likelier": job.texts(job.round.consensus.label[records]).fill_null(""),
                "doubt": self.found.chance_wrong[rows].astype(float),
            }
        )


def _judged(card: labels.LabellerCard | labels.WorkerCard) -> dict[str, Any]:
    assert card.accuracy
    return {
        "answers": int(card.answers),
        "accuracy": float(card.accuracy.value),
        "accuracy_interval": [float(card.accuracy.low), float(card.accuracy.high)],
        "guessing": bool(card.is_guessing),
    }
