"""The ledger's records, as the campaign sees them today."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.engine.state import State
from acquire.ledger.rows import RowReader
from acquire.records.columns import RECORD
from acquire.records.intake import Origin


class Stored(RowReader):
    def __init__(self, state: State) -> None:
        super().__init__(state.ledger, state.spec.data.label)
        self.state = state
        origins = state.ledger.rows("SELECT origin FROM orders ORDER BY number")
        self.origin = np.array([state.origins[name].number for (name,) in origins], np.uint16)[self.order]

    def by_origin(self, wanted: np.ndarray, columns: list[str] | None = None) -> Iterator[tuple[Origin, pa.Table]]:
        numbered = {origin.number: origin for origin in self.state.origins.values()}
        for table in self.scan(wanted, columns):
            table = table.rename_columns(self.state.intake.columns.unify(table.column_names))
            numbers = self.origin[table[RECORD].to_numpy()]
            present = np.flatnonzero(np.bincount(numbers))
            for number in present.tolist():
                yield numbered[number], table if len(present) == 1 else table.filter(numbers == number)

    def table(self, wanted: np.ndarray) -> pa.Table:
        """The records in one table, in the order bought."""
        tables = [table for _, table in self.by_origin(wanted)]
        return values.concat(tables).sort_by(RECORD) if tables else pa.table({RECORD: pa.array([], pa.int64())})

    def candidates(self, origin: Origin) -> np.ndarray:
        """Which of an origin's records could still be sent for labels."""
        return self.usable & ~self.asked() & (self.origin == origin.number)

    def asked(self, order: int | None = None) -> np.ndarray:
        """Which records have been sent for labels: in this order, or in any that was not refused."""
        asked = np.zeros(self.count, bool)
        found = self.ledger.rows(
            'SELECT record FROM label_requests JOIN orders ON "order" = number '
            "WHERE if(?1 IS NULL, state != 'refused', number = ?1)",
            order,
        )
        asked[[record for (record,) in found]] = True
        return asked
