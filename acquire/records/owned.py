"""The records that the user has already: owned data, validation data, and what `[data] after` brings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.campaign.spec import SourceSpec
from acquire.core import values
from acquire.core.dataset import Dataset, fingerprint_rows
from acquire.core.errors import InputError, error_context, suggest
from acquire.core.hashing import mix, stable_hash
from acquire.core.tables.write import undefused
from acquire.ledger.facts import Facts
from acquire.ledger.record_store import RECORD, is_native
from acquire.records.columns import CONTENT, MEDIA, RESERVED, ROW, WITHHELD, visible, with_column
from acquire.records.consent import has_withdrawn
from acquire.records.counts import GroupCounts
from acquire.records.earlier import EarlierCampaign
from acquire.records.erased import Marked
from acquire.records.identity import OWNED, VALIDATION, KnownRecords, RecordKeys
from acquire.records.limits import SubjectTotals
from acquire.records.predecessors import Predecessors, likeness
from acquire.records.rules import Batch, RecordRules, SourceRules

VALIDATION_SHARE = 0.3
HELD_OUT = "_held_out"


class OwnedData:
    def __init__(self, rules: RecordRules, facts: Facts, erased: pa.Table) -> None:
        """`erased` are this campaign's own marks."""
        self.rules, self.sources = rules, dict[int, SourceRules]()
        self.fingerprints: dict[str, str | None] = {"owned": None, "validation": None}
        places = {OWNED: ("owned", rules.data.owned), VALIDATION: ("validation", rules.data.validation)}
        files = {
            number: self._read(place, number, name) for number, (name, place) in places.items() if place is not None
        }
        exports = [(undefused(table), self.sources[number].folder) for number, (_, table) in files.items()]
        self.predecessors = Predecessors(rules, facts, exports)
        self.erased = Marked([erased, *(earlier.erased for earlier in self.predecessors)], rules.identity)
        tables = {number: self._still_wanted(*file, self.sources[number]) for number, file in files.items()}
        rules.identity.learn_columns([table for table in tables.values() if len(table)])
        self.batches: dict[int, Batch] = {}
        for number, table in tables.items():
            with error_context(f"[data] {self.sources[number].name}"):
                self.batches[number] = rules.evaluate(table, self.sources[number], strict=True)
        if self.predecessors.named:
            self._add_earlier(self.predecessors.named)
        for batch in self.batches.values():
            if rules.data.label in batch.table.column_names:
                labels = batch.table[rules.data.label]
                rules.known_labels = None if pa.types.is_nested(labels.type) else labels.unique()
        self.counted = np.zeros(len(self.owned or ()), bool)  # toward requirements
        self.held_out = np.zeros_like(self.counted)  # owned, but never trained on
        self.groups = np.zeros((0, len(rules.layers) + 1), np.int16)

    @property
    def owned(self) -> Batch | None:
        return self.batches.get(OWNED)

    @property
    def validation(self) -> pa.Table | None:
        if file := self.batches.get(VALIDATION):
            label = self.rules.data.label
            return file.table.filter(self.rules.has_label(file.table)) if label else file.table
        return self.owned.table.filter(self.held_out) if self.owned and self.held_out.any() else None

    def copies(self) -> dict[str, pa.Table | None]:
        """As the ledger keeps them."""
        owned = self.owned and self.owned.table.append_column(HELD_OUT, pa.array(self.held_out)).filter(self.counted)
        return {
            name: self._storable(table) if table else None
            for name, table in (("owned", owned), ("validation", self.validation))
        }

    def count(self, known: KnownRecords, counts: GroupCounts, subjects: SubjectTotals) -> None:
        """Make these records known, so that none is bought twice, and count the owned ones."""
        spec, owned = self.rules.campaign.spec, self.owned
        before = {number: self._make_known(known, number) for number in sorted(self.batches)}
        if not owned:
            return
        self.counted, self.held_out = before[OWNED] != OWNED, before[OWNED] == VALIDATION
        labelled = self.rules.has_label(owned.table) if spec.data.label else self.counted
        needs_validation = spec.goal and not spec.buys_validation and not spec.wants_right_labels
        if needs_validation and spec.data.label and not self.batches.get(VALIDATION):
            # By what the record is, so that equal rows fall on the same side.
            draw = mix(
                np.where(owned.keys.content, owned.keys.content, owned.keys.key), stable_hash(spec.seed, "validation")
            )
            usable = self.counted & labelled
            last = np.quantile(draw[usable], VALIDATION_SHARE, method="lower") if usable.any() else 0
            self.held_out = usable & (draw <= last)
        self.groups = owned.groups.copy()
        self.groups[subjects.add(owned.subjects, owned.sizes, self.counted)] = -1
        self.groups[self.held_out | ~labelled | ~self.counted, -1] = -1
        if "_kind" in owned.table.column_names and any(source.labelled_later for source in spec.sources.values()):
            was_to_be_labelled = np.isin(
                values.as_text(owned.table["_kind"]).to_numpy(), ("unlabelled", "autolabelled")
            )
            self.groups[was_to_be_labelled & ~labelled] = -1  # as they did not count where they were bought
        counts.add(self.groups[self.counted], None if owned.sizes is None else owned.sizes[self.counted])

    def _make_known(self, known: KnownRecords, number: int) -> np.ndarray:
        batch = self.batches[number]
        before, valid = np.zeros(len(batch), np.uint16), batch.faults == 0
        before[valid] = known.add(batch.keys[valid], np.full(valid.sum(), number, np.uint16))
        return before

    def _add_source(self, number: int, name: str, folder: Path) -> SourceRules:
        spec = SourceSpec.model_validate({"price": 0, "dates": self.rules.data.read.get("dates")})
        self.sources[number] = SourceRules(number, name, spec, self.rules.campaign.spec.home_pool, folder)
        return self.sources[number]

    def _read(self, place: Any, number: int, name: str) -> tuple[pa.Table, pa.Table]:
        """The table as it is given, and under the campaign's names."""
        with error_context(f"[data] {name}"):
            dataset = Dataset(place, self.rules.campaign.folder, self.rules.data.read)
            source, given = self._add_source(number, name, dataset.folder), dataset.read()
            table = self.rules.rename_and_map(_plain(given).append_column(ROW, pa.array(np.arange(len(given)))), source)
            self._check(table, name)
            return given, table

    def _still_wanted(self, given: pa.Table, table: pa.Table, source: SourceRules) -> pa.Table:
        """Without those who were erased or withdrew and, if it is our own export, without its apostrophes."""
        gone = self.erased.among(_plain(given), table, source) | has_withdrawn(table, self.rules.data.label)
        if self.predecessors.all or "_order" in table.column_names:
            table = undefused(table)
            gone |= self.erased.among(table, table, source)
        if gone.any():
            given, table = given.filter(~gone), table.filter(~gone)
        self.fingerprints[source.name] = fingerprint_rows(given)
        return table

    def _add_earlier(self, earlier: EarlierCampaign) -> None:
        """What it owned and what it bought count here too, after the user's own rows and but for those among them."""
        rules, identity = self.rules, self.rules.identity
        source = self.sources.get(OWNED) or self._add_source(OWNED, "owned", rules.campaign.folder)
        takes_own = any(each.is_own and not each.is_gone for each in rules.sources.values())
        parts = [(source, rules.rename_and_map(_plain(table), source)) for table in earlier.owned]
        for rows in earlier.rows:
            if not (rows.was_own and takes_own):  # those are taken in again, and their answers are carried over
                is_erased = self.erased.among(rows.delivered, rows.table, rows.source)
                parts.append((rows.source, rows.table.filter(rows.is_worth_having & ~is_erased)))
        had = [np.zeros(0, np.uint64), *(likeness(batch.table, identity) for batch in self.batches.values())]
        tables, keys = ([self.owned.table], [self.owned.keys]) if self.owned else ([], [])
        for whose, table in parts:
            table = table.select([name for name in table.column_names if name not in (RECORD, WITHHELD)])
            is_new = ~np.isin(likeness(table, identity), np.concatenate(had))
            if len(table := table.filter(is_new & ~self.erased.among(table, table, source))):
                first = sum(map(len, tables))
                tables.append(with_column(table, ROW, pa.array(np.arange(first, first + len(table)))))
                keys.append(identity.keys(tables[-1], whose.number))  # an id may mean something only at its source
        if len(tables) > bool(self.owned):
            batch = rules.evaluate(values.concat(tables), source)
            key, content = (np.concatenate([getattr(each, name) for each in keys]) for name in ("key", "content"))
            self.batches[OWNED] = replace(batch, keys=RecordKeys(key, content))
            self.fingerprints["owned"] = fingerprint_rows(visible(batch.table))

    def _check(self, table: pa.Table, name: str) -> None:
        rules, data, names = self.rules, self.rules.data, visible(table).column_names
        needed = [*data.id, data.media, data.label if rules.campaign.spec.goal else None]
        if name == "owned":
            needed += [rules.size.column, *data.most_per, *(column for each in rules.sets for column in each.columns)]
        for column in filter(None, needed):
            if len(table) and not values.find_column(names, column):
                raise InputError(f'there is no column "{column}".{suggest(column, names)}')
        for column in data.id if len(table) else ():
            values.check_ids(table[column], column)
        if data.media and not (found := np.asarray(table[CONTENT].is_valid())).all():
            raise InputError(f"{table[data.media][int(found.argmin())]} cannot be read.")

    def _storable(self, table: pa.Table) -> pa.Table:
        if media := self.rules.data.media:
            table = with_column(table, media, table[MEDIA])
        table = visible(table)
        return pa.table(
            [column if is_native(column.type) else values.as_text(column) for column in table.columns],
            table.column_names,
        )


def _plain(table: pa.Table) -> pa.Table:
    return table.select([name for name in table.column_names if name not in (*RESERVED, HELD_OUT)])
