"""The records that the user has already: owned data, and validation data."""

from typing import Any

import numpy as np
import pyarrow as pa

from acquire.campaign.spec import Loaded
from acquire.core import values
from acquire.core.dataset import Dataset, fingerprint_rows
from acquire.core.errors import InputError, suggest
from acquire.core.hashing import mix, salt
from acquire.records.columns import CONTENT, RESERVED, ROW
from acquire.records.identity import OWNED, VALIDATION, Identity
from acquire.records.intake import Batch, Intake, Origin, has_value
from acquire.records.tally import Tally

VALIDATION_SHARE = 0.3


class Held:
    def __init__(self, loaded: Loaded, intake: Intake) -> None:
        self.loaded, self.intake = loaded, intake
        self.fingerprints: dict[str, str | None] = {"owned": None, "validation": None}
        data = loaded.spec.data
        read = [self._read(data.owned, OWNED, "owned"), self._read(data.validation, VALIDATION, "validation")]
        intake.rules.learn_columns([table for table, _ in filter(None, read) if len(table)])
        self.owned, self.validation_file = (found and self._judge(*found) for found in read)
        self.counted = np.zeros(len(self.owned or ()), bool)  # toward requirements
        self.held_out = np.zeros_like(self.counted)  # owned, but never trained on
        self.pools = np.full(len(self.counted), -1)

    @property
    def validation(self) -> pa.Table | None:
        label = self.loaded.spec.data.label
        if self.validation_file:
            table = self.validation_file.table
            return table.filter(has_value(table, label)) if label else table
        return self.owned.table.filter(self.held_out) if self.owned and self.held_out.any() else None

    def tables(self) -> dict[str, pa.Table | None]:
        """As the ledger keeps them."""
        owned = self.owned and self.owned.table.append_column("_held_out", pa.array(self.held_out)).filter(self.counted)
        found = {"owned": owned or None, "validation": self.validation}
        return {
            name: table and table.drop_columns([n for n in RESERVED if n in table.column_names])
            for name, table in found.items()
        }

    def admit(self, identity: Identity, tally: Tally) -> None:
        """Make these records known, so that none is bought twice, and count the owned ones."""
        spec, owned = self.loaded.spec, self.owned
        if self.validation_file:
            identity.admit(self.validation_file.marks[self.validation_file.sound], VALIDATION)
        if not owned:
            return
        before = np.zeros(len(owned), np.uint16)
        before[owned.sound] = identity.admit(owned.marks[owned.sound], OWNED)
        self.counted, self.held_out = before != OWNED, before == VALIDATION
        labelled = has_value(owned.table, spec.data.label) if spec.data.label else self.counted
        if spec.goal and spec.data.label and not self.validation_file:
            # By what the record is, so that equal rows fall on the same side.
            marks = owned.marks
            draw = mix(marks.key if marks.content is None else marks.content, salt(spec.seed, "validation"))
            usable = self.counted & labelled
            last = np.quantile(draw[usable], VALIDATION_SHARE, method="lower") if usable.any() else 0
            self.held_out = usable & (draw <= last)
        groups = owned.groups.copy()
        groups[self.held_out | ~labelled | ~self.counted, -1] = -1
        self.pools = groups[:, -1]
        tally.count(groups[self.counted], None if owned.sizes is None else owned.sizes[self.counted])

    def _read(self, place: Any, number: int, name: str) -> tuple[pa.Table, Origin] | None:
        if place is None:
            return None
        spec, intake = self.loaded.spec, self.intake
        try:
            dataset = Dataset(place, self.loaded.folder, spec.data.read)
            table = dataset.read()
            origin = Origin(
                number,
                name,
                "labelled",
                spec.home_pool,
                dataset.folder,
                on_hand=True,
                dates=spec.data.read.get("dates"),
            )
            self.fingerprints[name] = fingerprint_rows(table)
            table = table.drop_columns([column for column in (*RESERVED, "_held_out") if column in table.column_names])
            table = intake.shape(table.append_column(ROW, pa.array(np.arange(len(table)))), origin)
            self._check(table, name)
            return table, origin
        except InputError as error:
            raise InputError(f"[data] {name}: {error}") from None

    def _judge(self, table: pa.Table, origin: Origin) -> Batch:
        try:
            return self.intake.judge(table, origin)
        except InputError as error:
            raise InputError(f"[data] {origin.name}: {error}") from None

    def _check(self, table: pa.Table, name: str) -> None:
        data, names = self.loaded.spec.data, [column for column in table.column_names if column not in RESERVED]
        needed = [*data.id, data.media, data.label if self.loaded.spec.goal else None]
        if name == "owned":
            needed += [
                self.intake.measure.column,
                *(column for block in self.intake.blocks for column in block.columns),
            ]
        for column in filter(None, needed):
            if len(table) and not values.find_column(names, column):
                raise InputError(f'there is no column "{column}".{suggest(column, names)}')
        if data.media and not (found := has_value(table, CONTENT)).all():
            raise InputError(f"{table[data.media][int(found.argmin())]} cannot be read.")
