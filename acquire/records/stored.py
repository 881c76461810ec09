"""The ledger's records under today's column names and values, with the labels that were bought for them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.campaign.history import SourceHistory
from acquire.campaign.spec import CampaignFile
from acquire.core import values
from acquire.ledger.facts import Facts, is_usable
from acquire.ledger.record_store import RECORD, RecordStore, RecordTable, ViewColumn
from acquire.records.answers import Answers
from acquire.records.columns import visible
from acquire.records.labels import Labels
from acquire.records.rules import RecordRules, SourceRules, target_of
from acquire.sources.base import Group


class StoredRecords:
    """Arrays here have an entry for each record, by its number. They are read when first used, and by `reload`."""

    def __init__(self, campaign: CampaignFile, facts: Facts) -> None:
        self.facts, self.store = facts, RecordStore(facts.ledger)
        self.history = SourceHistory([*(version.text for version in facts.versions), campaign.text])
        facts.rename_sources(self.history.todays_name)
        spec, sellers = campaign.spec, {order.origin: None for order in facts.orders if order.task != "labels"}
        labellers = {order.source for order in facts.orders if order.task == "labels" and "/" not in order.source}
        self.rules = RecordRules(
            campaign,
            {name: self.history.last_spec(name) for name in sellers if name not in spec.sources},
            {name: self.history.last_labeller(name) for name in labellers if name not in spec.labellers},
        )
        # Format 1 kept only the name of an order's group.
        self.untargeted = [order for order in facts.orders if order.group and not order.target]
        targets = {group.name: target_of(group) for group in self.rules.targets} if self.untargeted else {}
        for order in self.untargeted:
            order.target = targets.get(order.group or "") or target_of(Group(order.group or "", where=order.group))
        self.asked_earlier: defaultdict[str, list[int]] = defaultdict(list)  # as `Answers` has it
        self.reload()

    def reload(self) -> None:
        for name in ("order", "outcome", "answers", "labels", "is_validation", "validation"):
            vars(self).pop(name, None)
        if self.rules.labellers:  # these are used together, so they must be of one moment
            _ = self.order, self.outcome, self.labels, self.is_validation

    @cached_property
    def order(self) -> np.ndarray:
        return self.facts.by_record("order")

    @cached_property
    def outcome(self) -> np.ndarray:
        return self.facts.by_record("outcome")

    @property
    def usable(self) -> np.ndarray:
        return is_usable(self.outcome)

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.facts, self.rules, self.asked_earlier)

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.answers, self.facts)

    @cached_property
    def is_validation(self) -> np.ndarray:
        """Drawn to score a model on, and so never trained on or counted, for as long as the goal is a model."""
        found = np.zeros(len(self.order), bool)
        if self.rules.campaign.spec.buys_validation:
            picks = self.facts.label_picks()
            found[picks["record"].filter(pc.equal(picks["purpose"], "validation")).to_numpy()] = True
        return found

    @cached_property
    def validation(self) -> pa.Table | None:
        """Those of them that have their labels."""
        wanted = self.is_validation & self.usable & ~self.lacks_label
        return visible(self.table(wanted)) if wanted.any() else None

    @property
    def is_unlabelled(self) -> np.ndarray:
        """Which records count only with a label, and have none that they can count with."""
        later = [source.name for source in self.rules.sources.values() if source.spec.labelled_later]
        return (self.is_from(*later) & self.lacks_label) | self.is_validation

    @property
    def lacks_label(self) -> np.ndarray:
        """Which records no labeller or model has labelled."""
        return self.labels.rows(np.arange(len(self.order))) < 0

    def is_from(self, *sources: str) -> np.ndarray:
        return np.array([order.origin in sources for order in self.facts.orders], bool)[self.order]

    def source_of(self, table: RecordTable) -> SourceRules:
        return self.rules.sources[self.history.todays_name(table.origin)]

    def view_columns(self, table: RecordTable) -> dict[str, ViewColumn]:
        return self.rules.view_columns(table, self.source_of(table))

    def scan(
        self, wanted: np.ndarray, whole: bool = True, only: SourceRules | None = None, start: int = 0
    ) -> Iterator[tuple[SourceRules, pa.Table]]:
        """The records that `wanted` marks, from number `start`. Unless `whole`, only the columns that are judged."""
        for source, _, table in self.scan_both(wanted, whole, only, start):
            yield source, table

    def scan_both(
        self, wanted: np.ndarray, whole: bool = True, only: SourceRules | None = None, start: int = 0
    ) -> Iterator[tuple[SourceRules, pa.Table, pa.Table]]:
        """As `scan`, with each batch first as it was delivered."""
        for stored in self.store.tables:
            if (source := self.source_of(stored)) is (only or source):
                names = None if whole else self.rules.needed(stored.names, source)
                for delivered in self.store.scan(stored, wanted, names, start):
                    table = self.rules.rename_and_map(delivered, source, stored.mapped)
                    yield source, delivered, self.labels.put_in(table, table[RECORD].to_numpy())

    def table(self, wanted: np.ndarray, only: SourceRules | None = None) -> pa.Table:
        """The records in one table, in the order bought."""
        tables = [table for _, table in self.scan(wanted, only=only)]
        return values.concat(tables).sort_by(RECORD) if tables else pa.table({RECORD: pa.array([], pa.int64())})

    def for_labeller(self, records: np.ndarray) -> pa.Table:
        """These records in this order, with their numbers and without any label."""
        wanted = np.zeros(len(self.order), bool)
        wanted[records] = True
        table = visible(self.table(wanted), also=(RECORD,))
        if self.rules.data.label in table.column_names:
            table = table.drop_columns(self.rules.data.label)
        return table.take(np.searchsorted(table[RECORD].to_numpy(), records))
