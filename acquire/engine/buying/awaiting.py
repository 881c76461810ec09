"""Records that are bought, and are a label away from counting."""

from functools import cached_property

import numpy as np

from acquire.records.rules import SourceRules
from acquire.records.view import View
from acquire.vendors.live_source import LiveLabeller


class AwaitingLabels:
    """A source's records that have no label and are not out for one, and that this labeller can be asked about."""

    def __init__(self, view: View, source: SourceRules, labeller: LiveLabeller) -> None:
        self.view, self.answers, stored = view, view.stored.answers, view.stored
        can_ask = (self.answers.may_ask(labeller.rules, labeller.listing) > 0) & ~self.answers.is_awaited()
        self.marks = stored.usable & stored.is_from(source.name) & stored.lacks_label & ~stored.is_validation & can_ask
        self.count = int(self.marks.sum())

    @cached_property
    def hits(self) -> np.ndarray:
        """How many of them are in each group and pool, as far as that shows without a label."""
        view, batches = self.view, self.view.stored.scan(self.marks, whole=False)
        return np.sum([view.counts.hits(view.rules.classify(table, source)) for source, table in batches], axis=0)
