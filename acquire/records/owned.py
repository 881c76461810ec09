"""The records that the user has already: owned data, and validation data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.campaign.spec import SourceSpec
from acquire.core import values
from acquire.core.dataset import Dataset, fingerprint_rows
from acquire.core.errors import InputError, error_context, suggest
from acquire.core.hashing import mix, stable_hash
from acquire.ledger.record_store import is_native
from acquire.records.columns import CONTENT, MEDIA, RESERVED, ROW, has_value, visible, with_column
from acquire.records.consent import has_withdrawn
from acquire.records.counts import GroupCounts
from acquire.records.identity import OWNED, VALIDATION, KnownRecords
from acquire.records.rules import Batch, RecordRules, SourceRules

VALIDATION_SHARE = 0.3
HELD_OUT = "_held_out"


class OwnedData:
    def __init__(self, rules: RecordRules, is_erased: Callable[[pa.Table, pa.Table, SourceRules], np.ndarray]) -> None:
        self.rules, self.is_erased = rules, is_erased
        self.fingerprints: dict[str, str | None] = {"owned": None, "validation": None}
        self.sources: dict[int, SourceRules] = {}
        places = {OWNED: ("owned", rules.data.owned), VALIDATION: ("validation", rules.data.validation)}
        tables = {
            number: self._read(place, number, name) for number, (name, place) in places.items() if place is not None
        }
        rules.identity.learn_columns([table for table in tables.values() if len(table)])
        self.batches: dict[int, Batch] = {}
        for number, table in tables.items():
            with error_context(f"[data] {self.sources[number].name}"):
                self.batches[number] = rules.evaluate(table, self.sources[number], strict=True)
            if rules.data.label in table.column_names:
                rules.known_labels = table[rules.data.label].unique()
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
            return file.table.filter(has_value(file.table, label)) if label else file.table
        return self.owned.table.filter(self.held_out) if self.owned and self.held_out.any() else None

    def copies(self) -> dict[str, pa.Table | None]:
        """As the ledger keeps them."""
        owned = self.owned and self.owned.table.append_column(HELD_OUT, pa.array(self.held_out)).filter(self.counted)
        return {
            name: self._storable(table) if table else None
            for name, table in (("owned", owned), ("validation", self.validation))
        }

    def count(self, known: KnownRecords, counts: GroupCounts) -> None:
        """Make these records known, so that none is bought twice, and count the owned ones."""
        spec, owned = self.rules.campaign.spec, self.owned
        before = {number: self._make_known(known, number) for number in sorted(self.batches)}
        if not owned:
            return
        self.counted, self.held_out = before[OWNED] != OWNED, before[OWNED] == VALIDATION
        labelled = has_value(owned.table, spec.data.label) if spec.data.label else self.counted
        if spec.goal and spec.data.label and not self.batches.get(VALIDATION):
            # By what the record is, so that equal rows fall on the same side.
            draw = mix(
                np.where(owned.keys.content, owned.keys.content, owned.keys.key), stable_hash(spec.seed, "validation")
            )
            usable = self.counted & labelled
            last = np.quantile(draw[usable], VALIDATION_SHARE, method="lower") if usable.any() else 0
            self.held_out = usable & (draw <= last)
        self.groups = owned.groups.copy()
        self.groups[self.held_out | ~labelled | ~self.counted, -1] = -1
        counts.add(self.groups[self.counted], None if owned.sizes is None else owned.sizes[self.counted])

    def _make_known(self, known: KnownRecords, number: int) -> np.ndarray:
        batch = self.batches[number]
        before, valid = np.zeros(len(batch), np.uint16), batch.faults == 0
        before[valid] = known.add(batch.keys[valid], np.full(valid.sum(), number, np.uint16))
        return before

    def _read(self, place: Any, number: int, name: str) -> pa.Table:
        campaign, options = self.rules.campaign, self.rules.data.read
        with error_context(f"[data] {name}"):
            dataset = Dataset(place, campaign.folder, options)
            spec = SourceSpec.model_validate({"price": 0, "dates": options.get("dates")})
            self.sources[number] = source = SourceRules(number, name, spec, campaign.spec.home_pool, dataset.folder)
            given = dataset.read()
            plain = given.select([column for column in given.column_names if column not in (*RESERVED, HELD_OUT)])
            table = self.rules.rename_and_map(plain.append_column(ROW, pa.array(np.arange(len(given)))), source)
            self._check(table, name)
            gone = self.is_erased(plain, table, source) | has_withdrawn(table, self.rules.data.label)
            if gone.any():
                given, table = given.filter(~gone), table.filter(~gone)
            self.fingerprints[name] = fingerprint_rows(given)
            return table

    def _check(self, table: pa.Table, name: str) -> None:
        rules, data, names = self.rules, self.rules.data, visible(table).column_names
        needed = [*data.id, data.media, data.label if rules.campaign.spec.goal else None]
        if name == "owned":
            needed += [rules.size.column, *(column for each in rules.sets for column in each.columns)]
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
