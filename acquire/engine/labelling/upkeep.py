"""Keeps the ledger's copy of what the answers come to, which the view, exports and the status read."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from acquire.core.money import about
from acquire.engine.labelling.cards import LabellerCards
from acquire.engine.labelling.jobs import LabelJobs
from acquire.records.open_ledger import OpenLedger
from acquire.vendors.live_source import LiveLabeller


class LabelUpkeep:
    def __init__(
        self, opened: OpenLedger, connected: Sequence[LiveLabeller] = (), say: Callable[[str], None] | None = None
    ) -> None:
        self.opened, self.journal = opened, opened.journal
        self.jobs = LabelJobs(opened.view, opened.accounts, connected, say)

    def keep_consensus(self) -> None:
        """Have the counts, the training set and the export follow the latest answers."""
        opened = self.opened
        opened.catch_up()
        labels, kept = self.jobs.now().consensus_table(), opened.facts.consensus()
        if not labels.cast(kept.schema).equals(kept):
            self.journal.save_consensus(labels)
            opened.view.is_behind = True
            opened.catch_up()

    def keep_findings(self) -> dict[str, Any]:
        """Also list the answers that are very likely wrong. Returns what the status says of the labels."""
        self.keep_consensus()
        spec, job = self.opened.spec, self.jobs.now()
        cards = LabellerCards(job)
        self.journal.save_answer_doubts(cards.answers_doubts())
        found: dict[str, Any] = {"labellers": cards.describe(), "labelled_by": job.labelled_by()}
        if spec.buys_validation:
            found["validation"] = {
                "records": len(self.opened.view.validation or ()),
                "cost": about(job.validation_cost),
            }
        if spec.wants_right_labels:
            self.journal.save_label_doubts(cards.vendors_doubts())
            found |= {key: value for key, value in asdict(job.standing()).items() if key != "warnings"}
        return found
