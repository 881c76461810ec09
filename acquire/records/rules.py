"""What today's campaign file makes of a delivered record: its columns and values, its identity, its groups and pool."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.campaign.quotas import OTHER, every_combination, read_quotas
from acquire.campaign.sizes import RecordSize
from acquire.campaign.spec import ANY_LABELLER, OWN_RECORDS, CampaignFile, LabellerSpec, SourceSpec
from acquire.core import values
from acquire.ledger.facts import Outcome
from acquire.ledger.record_store import RecordTable, ViewColumn
from acquire.records import columns, consent
from acquire.records.columns import CONTENT, MEDIA, RESERVED, WITHHELD, ColumnNames, has_value
from acquire.records.conditions import Condition
from acquire.records.groups import GroupLayer, GroupSet
from acquire.records.identity import OWNED, IdentityRules, RecordKeys
from acquire.records.labellers import LabellerRules, labeller_of
from acquire.records.limits import read_limits, subjects_of
from acquire.sources.base import Group
from acquire.sources.file import File
from acquire.training import media

MOST_LAYERS_TRIED = 16


@dataclass(eq=False)
class SourceRules:
    """How the records of one entry under `[sources]` are read. The owned and validation records have such rules too."""

    number: int
    name: str
    spec: SourceSpec
    pool: str
    folder: Path  # where its relative media paths start
    is_gone: bool = False  # it has left the campaign file, and its records have stayed

    @cached_property
    def is_file(self) -> bool:
        kind = self.spec.type
        return kind in ("file", File) or isinstance(kind, File)

    @property
    def is_counted(self) -> bool:
        """Whether its shares are known from a count of its rows."""
        return self.is_file and self.spec.shares is None

    @property
    def is_generated(self) -> bool:
        return self.spec.kind == "synthetic" and not self.is_file

    @property
    def is_own(self) -> bool:
        """Whether it is `[data] unlabelled`, which is taken in whole and costs nothing."""
        return self.name == OWN_RECORDS and self.spec.labeller == ANY_LABELLER and self.spec.price == "0"

    @property
    def place(self) -> str:
        return f"[data] {OWN_RECORDS}" if self.is_own else f"[sources.{self.name}]"

    @property
    def withholds_labels(self) -> bool:
        return self.spec.kind in ("unlabelled", "autolabelled")

    @property
    def dates(self) -> str | None:
        return (self.spec.model_extra or {}).get("dates")


@dataclass(frozen=True)
class Batch:
    """All that counting needs to know of some records."""

    keys: RecordKeys
    groups: np.ndarray  # records x (layers + 1): the group that each layer gives, or -1; last, the pool's index
    faults: np.ndarray  # the `Outcome` of a record that cannot count, and 0 for a valid one
    sizes: np.ndarray | None  # in the campaign's unit, where they vary
    subjects: np.ndarray  # records x limits of `most_per`: whose record it is
    table: pa.Table = field(default=None, repr=False)  # under the campaign's names and values

    def __len__(self) -> int:
        return len(self.faults)

    def __getitem__(self, rows: slice | np.ndarray) -> "Batch":
        sizes = None if self.sizes is None else self.sizes[rows]
        table = self.table and (self.table[rows] if isinstance(rows, slice) else self.table.filter(rows))
        return Batch(self.keys[rows], self.groups[rows], self.faults[rows], sizes, self.subjects[rows], table)


class RecordRules:
    """Groups and pools share one numbering: each group of the requirements, then of the goal, then each pool."""

    def __init__(
        self,
        campaign: CampaignFile,
        gone: Mapping[str, SourceSpec] = {},
        gone_labellers: Mapping[str, LabellerSpec] = {},
    ) -> None:
        spec, data = campaign.spec, campaign.spec.data
        self.campaign, self.data, self.identity = campaign, data, IdentityRules(spec, gone)
        self.size = RecordSize(data, spec.currency)
        self.limits = read_limits(data, self.size)
        self.sources = {
            name: SourceRules(number, name, source, source.pool or name, campaign.folder, name in gone)
            for number, (name, source) in enumerate({**spec.sources, **gone}.items(), OWNED + 1)
        }
        self.labellers = {
            name: LabellerRules(name, labeller, labeller, is_gone=name in gone_labellers)
            for name, labeller in sorted({**spec.labellers, **gone_labellers}.items())
        }
        for name, source in sorted(self.sources.items()):
            if source.withholds_labels:
                own = labeller_of(name, source.spec, source.is_gone, trusted=source.is_own)
                self.labellers[own.name] = own
        pools = [*spec.pool_names, *(source.pool for source in self.sources.values())]
        self.pools = list(dict.fromkeys(pools)) if spec.goal and not spec.wants_right_labels else []
        self.pool_rules = {
            name: Condition(pool.where, f"[pools.{name}]")
            for name, pool in spec.pools.items()
            if pool.where and spec.goal
        }
        self.sets: list[GroupSet] = []
        self.layers: list[GroupLayer] = []
        self.score_sets: list[GroupSet] = []  # the goal's groups, which are counted so that they can be bought for
        self.groups: list[Group] = []
        aimed = enumerate(spec.goal.group if spec.goal else (), 1)
        quotas = [(self.sets, quota) for quota in read_quotas(campaign, self.size)]
        quotas += [(self.score_sets, every_combination(each, f"[[goal.group]] {number}")) for number, each in aimed]
        for sets, quota in quotas:
            sets.append(groups := GroupSet(quota, len(self.groups)))
            self.groups += groups.groups
            if not any(layer.add(groups) for layer in self.layers[-MOST_LAYERS_TRIED:]):
                self.layers.append(GroupLayer(groups))
        self.all_sets = self.sets + self.score_sets
        self.score_groups = {
            group.name: index for each in self.score_sets for index, group in enumerate(each.groups, each.start)
        }
        self.accept = Condition(data.accept, "[data] accept") if data.accept else None
        self.own_accepts = {
            source: Condition(source.spec.accept, f"{source.place} accept")
            for source in self.sources.values()
            if source.spec.accept
        }
        self.names = ColumnNames(filter(None, [*data.id, data.label, data.media, self.size.column]))
        self.known_labels: pa.ChunkedArray | None = None  # the user's own, which show what is a class

    @cached_property
    def named_columns(self) -> dict[str, str]:
        """Each column that `evaluate` looks at, with the place that names it."""
        conditions = filter(None, [self.accept, *self.pool_rules.values()])
        named = {name: condition.place for condition in conditions for name in condition.columns}
        named |= {name: each.quota.place for each in self.sets for name in each.columns}
        keys = {"label": self.data.label, "media": self.data.media, "size": self.size.column}
        named |= {name: f"[data] {key}" for key, name in keys.items() if name}
        named |= dict.fromkeys(self.data.most_per, "[data] most_per")
        return named | dict.fromkeys(self.data.id, "[data] id")

    @cached_property
    def targets(self) -> dict[Group, int]:
        """What an order can be targeted at, with its index."""
        groups: dict[Group, int] = {}
        for index, group in enumerate(self.groups):
            if OTHER not in group.values.values():
                groups.setdefault(group, index)
        return groups | {
            Group(f"pool {name}", where=rule.sql): self.pool_index(name) for name, rule in self.pool_rules.items()
        }

    @cached_property
    def sorts_by_label(self) -> bool:
        """Whether a record's groups or pool may depend on its label."""
        named = [name for each in self.all_sets for name in each.columns]
        named += [name for rule in self.pool_rules.values() for name in rule.columns]
        return bool(self.data.label and values.find_column(named, self.data.label))

    def absent_columns(self, names: Collection[str]) -> list[str | None]:
        """For each set of groups, the first column that it names and these lack, or None."""
        return [next((c for c in each.columns if not values.find_column(names, c)), None) for each in self.sets]

    def our_names(self, theirs: list[str], source: SourceRules) -> list[str]:
        renamed = {values.find_column(theirs, their): ours for their, ours in source.spec.rename.items()}
        return [self.names.unify(renamed.get(name, name)) for name in theirs]

    def accepts(self, source: SourceRules) -> list[Condition]:
        """What its records must fit: the campaign's condition, and its own."""
        return [condition for condition in (self.accept, self.own_accepts.get(source)) if condition]

    def needed(self, theirs: list[str], source: SourceRules) -> list[str]:
        """Those of a source's columns that `evaluate` needs."""
        if (self.identity.needs_content and not self.data.media) or source.is_generated:
            return theirs
        nested = [path.partition(".")[0] for path in source.spec.rename]
        our_names = self.our_names(theirs, source)
        about_consent = consent.telling_columns(our_names)
        return [
            name
            for name, ours in zip(theirs, our_names, strict=True)
            if name in (MEDIA, CONTENT)
            or ours in about_consent
            or values.find_column(self.named_columns, ours)
            or any(values.find_column(condition.columns, ours) for condition in self.accepts(source))
            or values.find_column((column for each in self.score_sets for column in each.columns), ours)
            or values.find_column(nested, name)
        ]

    def with_media(self, delivered: pa.Table, source: SourceRules) -> pa.Table:
        """The records as the ledger keeps them. What a media file held when it came is a fact too."""
        if not self.data.media:
            return delivered
        theirs = dict(zip(self.our_names(delivered.column_names, source), delivered.column_names, strict=True))
        home = self.campaign.ledger.parent
        return columns.with_media(delivered, theirs.get(self.data.media), source.folder, home, self._can_train_on)

    def _can_train_on(self, path: Path) -> bool:
        """Whether the file can be decoded, where it is our own code that will have to."""
        spec = self.campaign.spec
        is_read_here = spec.goal and (spec.model.encoder or spec.model.type == "sklearn")
        return not is_read_here or media.can_be_read(str(path))

    def rename_and_map(self, delivered: pa.Table, source: SourceRules, mapped: Any = None) -> pa.Table:
        """The records under the campaign's names and values. `mapped` is the `values` that they have had already."""
        table = columns.with_nested_fields(self.with_media(delivered, source), source.spec.rename)
        renamed = filter(None, (values.find_column(table.column_names, name) for name in source.spec.rename))
        table = columns.with_names(table, self.our_names(table.column_names, source), renamed)
        table = columns.map_values(table, self.values_to_map(source, mapped))
        if self.data.media:
            paths = [path and str(self.campaign.ledger.parent / path) for path in table[MEDIA].to_pylist()]
            table = columns.with_column(table, self.data.media, pa.array(paths, pa.string()))
        if source.withholds_labels:
            table = table.rename_columns([WITHHELD if name == self.data.label else name for name in table.column_names])
        elif self.data.tags and self.data.listed_classes and (label := self.data.label) and label in table.column_names:
            table = columns.with_column(table, label, self.data.listed_classes.as_lists(table[label]))
        return table

    def has_label(self, table: pa.Table) -> np.ndarray:
        """An empty list is a label only where the campaign lists its tags."""
        label = self.data.label or ""
        if self.data.tags and label in table.column_names:
            return np.asarray(table[label].is_valid())
        return has_value(table, label, self.known_labels)

    def values_to_map(self, source: SourceRules, mapped: Any) -> dict[str, dict[str, Any]]:
        return {
            column: {
                theirs: ours for theirs, ours in columns.folded(mapping).items() if theirs not in _for(mapped, column)
            }
            for column, mapping in source.spec.values.items()
        }

    def unreachable_edits(self, source: SourceRules, mapped: Any) -> list[str]:
        """The values whose mapping has changed since they were stored already mapped."""
        return [
            f'{column} = "{theirs}"'
            for column, mapping in (mapped or {}).items()
            for theirs in mapping
            if _for(source.spec.values, column).get(key := values.fold(theirs), ...) != columns.folded(mapping)[key]
        ]

    def view_columns(self, table: RecordTable, source: SourceRules) -> dict[str, ViewColumn]:
        """How the ledger's view `records` is to do what `rename_and_map` does."""
        maps, hidden = (
            self.values_to_map(source, table.mapped),
            (*RESERVED, source.withholds_labels and self.data.label),
        )
        ours = zip(table.names, self.our_names(table.names, source), strict=True)
        return {
            name: ViewColumn(our, maps.get(values.find_column(maps, our) or "", {}))
            for name, our in ours
            if our not in hidden
        }

    def evaluate(self, table: pa.Table, source: SourceRules, strict: bool = False) -> Batch:
        """Judge records under the campaign's names. If `strict`, as in a user's file, text for a number is an error."""
        data, keys = self.data, self.identity.keys(table, source.number, source.is_generated)
        faults, sizes = np.zeros(len(table), np.int8), self.sizes(table, strict)
        if source.number > OWNED:
            for condition in self.accepts(source):
                faults[~condition.fits(table, strict, source.dates)] = Outcome.NOT_ACCEPTED
            if data.label and not source.withholds_labels:
                faults[~self.has_label(table)] = Outcome.NO_LABEL
        if sizes is not None:
            faults[sizes <= 0] = Outcome.NO_SIZE
        faults[keys.key == 0] = Outcome.NO_ID
        if data.media:
            faults[np.asarray(table[CONTENT].is_null())] = Outcome.NO_MEDIA
        faults[consent.has_withdrawn(table, data.label)] = Outcome.WITHDRAWN
        if source.spec.exclude:
            faults[:] = Outcome.EXCLUDED
        subjects = subjects_of(table, self.limits, source.number if source.number in self.identity.scoped else 0)
        return Batch(keys, self.classify(table, source, strict), faults, sizes, subjects, table)

    def classify(self, table: pa.Table, source: SourceRules, strict: bool = False) -> np.ndarray:
        """Each record's groups and pool."""
        groups = np.full((len(table), len(self.layers) + 1), -1, np.int16)
        for number, layer in enumerate(self.layers):
            groups[:, number] = layer.match(table, strict, source.dates, source.spec.kind)
        if self.pools:
            groups[:, -1] = self.pool_index(source.pool)
            for name, condition in reversed(self.pool_rules.items()):  # the first that fits takes the record
                groups[condition.fits(table, strict, source.dates), -1] = self.pool_index(name)
        return groups

    def columns_of(self, group: Group) -> set[str]:
        """Those that decide whether a record is of this group."""
        conditions = [*self.pool_rules.values(), *(each.condition for each in self.all_sets if each.condition)]
        named: list[str] = next((list(each.columns) for each in conditions if each.sql == group.where), [])
        return {*group.values, *named}

    def sure_to_count(self, group: Group) -> list[int]:
        """The groups and pools that every record of this group is in."""
        places = [(each.start, each.place_of(group)) for each in self.all_sets]
        pools = [self.pool_index(name) for name, rule in self.pool_rules.items() if rule.sql == group.where]
        return [start + place for start, place in places if place is not None] + pools

    def pool_index(self, name: str) -> int:
        return len(self.groups) + self.pools.index(name)

    def may_overlap(self, needed: np.ndarray) -> bool:
        """Whether a record could count toward two of the groups and pools marked."""
        layers = sum(any(needed[each.start : each.stop].any() for each in layer.sets) for layer in self.layers)
        return layers + bool(needed[len(self.groups) :].any()) > 1

    def sizes(self, table: pa.Table, strict: bool = False) -> np.ndarray | None:
        if not (name := self.size.column):
            return None
        if name not in table.column_names:
            return np.zeros(len(table))
        sizes = values.as_numbers(table[name], name, strict=strict).fill_null(0)
        return np.nan_to_num(np.asarray(sizes), posinf=0).clip(0)


def target_of(group: Group | None) -> str | None:
    """What an order's group asks for, which stays the same when the requirement is renamed."""
    return json.dumps([group.values, group.where], sort_keys=True, default=str) if group else None


def _for(maps: Mapping[str, Mapping[str, Any]] | None, column: str) -> dict[str, str | None]:
    name = values.find_column(maps or (), column)
    return columns.folded(maps[name]) if maps and name else {}
