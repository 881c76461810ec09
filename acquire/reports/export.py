"""The records that are used, with where each came from."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.campaign.inputs import refuse_inputs, table_places
from acquire.campaign.spec import CampaignFile, SourceSpec
from acquire.core import tables, values
from acquire.core.errors import InputError
from acquire.core.hashing import distinct
from acquire.core.tables import files
from acquire.core.tables.write import defused
from acquire.ledger import access
from acquire.ledger.facts import OUTCOME_NAMES, Facts
from acquire.ledger.record_store import RECORD
from acquire.records.columns import PROVENANCE, visible, with_column
from acquire.records.counts import GroupCounts
from acquire.records.groups import ListedValues
from acquire.records.identity import OWNED
from acquire.records.limits import SubjectTotals, subjects_of
from acquire.records.owned import HELD_OUT
from acquire.records.rules import SourceRules
from acquire.records.stored import StoredRecords
from acquire.reports.exact import choose_exactly

SPREADSHEETS, TEXT_FILES = (".csv", ".tsv"), (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True)
class ExportOptions:
    owned: bool = False
    exact: bool = False
    provenance: bool = True
    all: bool = False  # with the records that were set aside, that are for validation, or that have yet to get a label
    doubtful: bool = False  # only those whose label is likelier wrong than right


def export(campaign: CampaignFile, path: Path, options: ExportOptions, raw: bool) -> dict[str, Any]:
    refuse_inputs(campaign, path)
    is_spreadsheet, changed = files.suffix(path.name) in SPREADSHEETS, set[str]()

    def made_safe(table: pa.Table) -> pa.Table:
        safe = defused(table)
        changed.update(name for name, *pair in zip(table.column_names, table, safe, strict=True) if pair[0] != pair[1])
        return safe

    with exporting(campaign, options) as chosen:
        batches = chosen.batches(with_numbers=not is_spreadsheet)
        count = tables.write_table(map(made_safe, batches) if is_spreadsheet and not raw else batches, path)
    return {
        "path": str(path),
        "records": count,
        "columns_with_apostrophes": sorted(changed),
        "off": chosen.off,
        "set_aside": chosen.left_out,
        "owned_left_out": len(chosen.owned or ()) if options.exact and not options.owned else 0,
    }


@contextmanager
def exporting(campaign: CampaignFile, options: ExportOptions) -> Iterator["Export"]:
    if options.exact and not campaign.spec.require:
        raise InputError("--exact gives just the required counts, and this campaign has no [[require]].")
    if options.doubtful and (options.exact or options.owned or not campaign.spec.goal):
        raise InputError(
            "--doubtful lists bought labels of a campaign with a [goal]. Use it without --exact or --owned."
        )
    with access.reading(campaign.ledger) as ledger:
        yield Export(StoredRecords(campaign, Facts(ledger)), options)


class Export:
    def __init__(self, stored: StoredRecords, options: ExportOptions) -> None:
        self.stored, self.rules, self.options, self.off = stored, stored.rules, options, list[str]()
        self.owned, aside = stored.facts.owned_copy(), stored.facts.set_aside()
        for name in self.owned.column_names if self.owned else ():
            self.rules.names.unify(name)
        self.is_aside = np.isin(np.arange(len(stored.outcome)), aside) & stored.usable if len(aside) else None
        self.wanted = stored.usable if options.all or self.is_aside is None else stored.usable & ~self.is_aside
        self.left_out = int(stored.usable.sum() - self.wanted.sum())
        self._is_unlabelled = stored.is_unlabelled
        if not options.all:
            self.wanted = self.wanted & ~self._is_unlabelled
        self.doubts = stored.facts.label_doubts() if options.doubtful else None
        if self.doubts is not None:
            self.wanted, self.left_out = (
                stored.usable & np.isin(np.arange(len(stored.outcome)), self.doubts["record"]),
                0,
            )
        facts = {
            name: [getattr(order, name) for order in stored.facts.orders]
            for name in ("source", "kind", "round", "order_id")
        }
        self.orders = pa.table(
            facts, pa.schema(zip(facts, [pa.string(), pa.string(), pa.int32(), pa.string()], strict=True))
        )
        self.licences = _licences(stored)
        self.nanos = stored.facts.by_record("nanos") if options.provenance else np.zeros(0)
        if options.exact:
            self._keep_only_the_required()

    def batches(self, with_numbers: bool) -> Iterator[pa.Table]:
        """All of one schema. `with_numbers` turns the decimals of text files, kept as they were spelt, into numbers."""
        from_text = any(files.suffix(str(place)) in TEXT_FILES for place in table_places(self.rules.campaign))
        decimals = self._decimal_columns() if with_numbers and from_text else set()

        def parts() -> Iterator[pa.Table]:
            for table in self._tables():
                for name in decimals.intersection(table.column_names):
                    table = with_column(table, name, values.as_numbers(table[name], name))
                yield table

        if self._is_uniform():
            yield from parts()
            return
        fields = sorted(values.common_schema(parts()), key=lambda field: field.name in PROVENANCE)
        yield (schema := pa.schema(fields or [(RECORD, pa.int64())])).empty_table()
        yield from (values.conform(table, schema) for table in parts())

    def _is_uniform(self) -> bool:
        """Whether every batch is sure to have the same schema, which saves a pass to find one."""
        stored = self.stored
        if len(stored.store.tables) != 1 or not self.wanted.any() or self.options.owned or len(stored.labels):
            return False
        (table,) = stored.store.tables
        source = stored.source_of(table)
        are_names_apart = len(set(self.rules.our_names(table.names, source))) == len(table.columns)
        return are_names_apart and not source.spec.values and all(kind for _, kind in table.columns)

    def _decimal_columns(self) -> set[str]:
        """Those that have text such as "1.50", and nothing anywhere but numbers and gaps."""
        decimals, others = set(), {*PROVENANCE, *self.rules.data.id}
        for table in self._tables():
            for name, column in zip(table.column_names, table.columns, strict=True):
                if name not in others and column.null_count < len(column):
                    kind = values.typed(table.select([name])).schema.types[0]
                    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
                        others.add(name)
                    elif column.type == pa.string() and pa.types.is_floating(kind):
                        decimals.add(name)
        return decimals - others

    def _tables(self) -> Iterator[pa.Table]:
        if self.options.owned and self.owned:
            table, media = self.owned.drop_columns(HELD_OUT), self.rules.data.media
            if media:
                table = with_column(
                    table,
                    media,
                    pa.array([str(self.rules.campaign.ledger.parent / path) for path in table[media].to_pylist()]),
                )
            outcomes = pa.array(np.where(self.owned[HELD_OUT].to_numpy(), "validation", "owned"))
            yield self._finished(
                table,
                {
                    "_source": pa.repeat("owned", len(table)),
                    "_kind": pa.repeat("labelled", len(table)),
                    "_outcome": outcomes,
                },
            )
        for _, table in self.stored.scan(self.wanted):
            records = table[RECORD].to_numpy()
            table = self._finished(table, self._provenance(records) if self.options.provenance else {})
            if self.doubts is not None:
                doubts = self.doubts.take(np.searchsorted(self.doubts["record"], records))
                if self.rules.campaign.spec.wants_right_labels:  # the claim is about the label that was sold
                    table = with_column(table, self.rules.data.label or "", doubts["label"])
                table = with_column(with_column(table, "_likelier", doubts["likelier"]), "_doubt", doubts["doubt"])
            yield table

    def _finished(self, table: pa.Table, provenance: dict[str, pa.Array]) -> pa.Table:
        table = self._spelt_as_required(visible(table))
        if not self.options.provenance:
            return table
        table = table.rename_columns([f"{name}_2" if name in PROVENANCE else name for name in table.column_names])
        return pa.table([*table.columns, *provenance.values()], [*table.column_names, *provenance])

    def _spelt_as_required(self, table: pa.Table) -> pa.Table:
        """`FEMALE` and ` female` come out as the requirement's `Female`."""
        by_column = defaultdict(list)
        for listed in (listed for groups in self.rules.sets for listed in groups.listed):
            by_column[values.find_column(table.column_names, listed.column)].append(listed)
        for name, lists in by_column.items():
            if name and table[name].type == pa.string():
                texts, places = distinct(table[name])
                new = [_spelling_in(lists, text) for text in texts.to_pylist()]
                if new != texts.to_pylist():
                    table = with_column(table, name, pa.array([text or None for text in new], pa.string()).take(places))
        return table

    def _provenance(self, records: np.ndarray) -> dict[str, pa.Array]:
        stored, outcomes = self.stored, self.stored.outcome[records]
        if self.is_aside is not None:
            outcomes = np.where(self.is_aside[records], len(OUTCOME_NAMES), outcomes)
        if self.options.all and stored.rules.labellers:
            outcomes = np.where(self._is_unlabelled[records], len(OUTCOME_NAMES) + 1, outcomes)
            outcomes = np.where(stored.is_validation[records], len(OUTCOME_NAMES) + 2, outcomes)
        cost = pa.array(self.nanos[records]).cast(pa.decimal128(19, 0)).view(pa.decimal128(19, 9))
        columns = [
            pa.array(records),
            *self.orders.take(stored.order[records]).columns,
            pa.array([*OUTCOME_NAMES, "set_aside", "unlabelled", "validation"]).take(outcomes),
            cost,
        ]
        if len(stored.labels):
            columns += [stored.labels.of(records, name) for name in ("made_by", "confidence")]
        found = dict(zip(PROVENANCE, columns, strict=False))
        if self.licences is not None:
            terms = self.licences.take(stored.order[records])
            found |= dict(zip(terms.column_names, terms.columns, strict=True))
        return found

    def _keep_only_the_required(self) -> None:
        stored, rules, owned = self.stored, self.rules, len(self.owned or ())
        groups = np.full((owned + len(self.wanted), len(rules.layers) + 1), -1, np.int16)
        sizes = np.zeros(len(groups)) if rules.size.column else None
        own = SourceRules(
            OWNED, "owned", SourceSpec.model_validate({"price": 0}), rules.campaign.spec.home_pool, Path()
        )
        for source, table in chain([(own, self.owned)] if self.owned else [], stored.scan(self.wanted, whole=False)):
            rows = np.arange(owned) if source is own else owned + table[RECORD].to_numpy()
            groups[rows] = rules.classify(table, source)
            if sizes is not None:
                sizes[rows] = rules.sizes(table)
            if source is own:  # a bought record that is over `most_per` has been rejected
                subjects, every = subjects_of(table, rules.limits, 0), np.ones(owned, bool)
                groups[rows[SubjectTotals(rules.limits).add(subjects, rules.sizes(table), every)]] = -1
        groups[owned:][stored.is_unlabelled] = -1
        chosen, self.off = choose_exactly(GroupCounts(rules), groups, sizes, owned)
        self.owned, self.wanted = self.owned and self.owned.filter(chosen[:owned]), chosen[owned:]


def _licences(stored: StoredRecords) -> pa.Table | None:
    """A row for each order, if any source has terms. They are today's, so that an edit puts a mistake right."""
    sources, orders = stored.rules.sources, stored.facts.orders
    if not any(source.spec.licence or source.spec.expires for source in sources.values()):
        return None
    specs = [sources[order.origin].spec if order.origin in sources else None for order in orders]
    return pa.table(
        {
            "_licence": pa.array([spec and spec.licence for spec in specs], pa.string()),
            "_expires": pa.array([spec and spec.expires for spec in specs], pa.date32()),
            "_bought_at": pa.array([order.placed_at.date() for order in orders], pa.date32()),
        }
    )


def _spelling_in(lists: list[ListedValues], text: str) -> str:
    """As the first requirement that lists this value spells it."""
    return next((each.texts[each.numbers[key]] for each in lists if (key := each.key(text)) in each.numbers), text)
