"""Keeps records exactly as they came, whatever their columns, and reads them back as Arrow batches."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.values.numbers import exact_numbers
from acquire.ledger.store import SURPLUS, Ledger
from acquire.records.columns import RECORD, RESERVED


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def shapes(ledger: Ledger) -> dict[str, tuple[tuple[str, str], ...]]:
    """Each table of records, oldest first, with its columns and their types."""
    found = ledger.rows(
        "SELECT table_name, list([column_name, data_type] ORDER BY column_index) FROM duckdb_columns() "
        "WHERE starts_with(table_name, 'rows_') GROUP BY table_name ORDER BY table_name[6:]::INTEGER"
    )
    return {name: tuple(map(tuple, columns)) for name, columns in found}


def replace_table(ledger: Ledger, name: str, table: pa.Table | None) -> None:
    ledger.database.execute(f"DROP TABLE IF EXISTS {name}")
    if table:
        ledger.database.register("arriving", table)
        ledger.database.execute(f"CREATE TABLE {name} AS FROM arriving")
        ledger.database.unregister("arriving")


class RowWriter:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.tables: dict[pa.Schema, str] = {}

    def write(self, rows: pa.Table) -> None:
        """Store rows that have a `_record` column."""
        database = self.ledger.database
        database.register("arriving", rows)
        if rows.schema not in self.tables:
            shape = tuple((name, kind) for name, kind, *_ in self.ledger.rows("DESCRIBE arriving"))
            known = shapes(self.ledger)
            name = next((name for name in known if known[name] == shape), f"rows_{len(known) + 1}")
            if name not in known:
                database.execute(f"CREATE TABLE {name} AS FROM arriving LIMIT 0")
                database.execute(_records_view(known | {name: shape}))
            self.tables[rows.schema] = name
        database.execute(f"INSERT INTO {self.tables[rows.schema]} FROM arriving")
        database.unregister("arriving")


def _records_view(known: dict[str, tuple[tuple[str, str], ...]]) -> str:
    kinds: dict[str, set[str]] = {}
    for name, kind in (column for shape in known.values() for column in shape):
        kinds.setdefault(name.lower(), set()).add(kind)
    clashing = {name for name, found in kinds.items() if len(found) > 1 and found != {"BIGINT", "DOUBLE"}}

    def select(table: str) -> str:
        names = [name for name, _ in known[table] if name == RECORD or name not in RESERVED]
        columns = (f"{quoted(name)}{'::VARCHAR' * (name.lower() in clashing)} AS {quoted(name)}" for name in names)
        return f"SELECT {', '.join(columns)} FROM {table}"

    return f"CREATE OR REPLACE VIEW records AS {' UNION ALL BY NAME '.join(map(select, known))}"


class RowReader:
    """What is known of each record, in arrays indexed by its number, and the records themselves."""

    def __init__(self, ledger: Ledger, label: str | None) -> None:
        self.ledger, self.label = ledger, label
        self.count = ledger.value("SELECT coalesce(max(record) + 1, 0) FROM deliveries")
        self.order, self.outcome = self._by_record('"order"', np.int32), self._by_record("outcome", np.int8)
        self.labels = ledger.database.sql("FROM labels WHERE accepted ORDER BY record").to_arrow_table()
        self.labelled = self.labels["record"].to_numpy()

    @property
    def usable(self) -> np.ndarray:
        return self.outcome <= SURPLUS

    @cached_property
    def nanos(self) -> np.ndarray:
        return self._by_record("nanos", np.int64)

    def label_places(self, records: np.ndarray) -> np.ndarray:
        """Each record's row in `labels`, or -1."""
        places = np.searchsorted(self.labelled, records)
        return np.where(np.append(self.labelled, -1)[places] == records, places, -1)

    def label_column(self, name: str, records: np.ndarray) -> pa.ChunkedArray:
        places = self.label_places(records)
        return self.labels[name].take(pa.array(places, mask=places < 0))

    def scan(self, wanted: np.ndarray, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The records marked in `wanted`, a batch at a time, each with any label that was bought later."""
        if not wanted.any():
            return
        for name, shape in shapes(self.ledger).items():
            names = [column for column, _ in shape]
            if columns is not None:
                names = list(dict.fromkeys(filter(None, (values.find_column(names, c) for c in [RECORD, *columns]))))
            for batch in self._batches(f"SELECT {', '.join(map(quoted, names))} FROM {name}"):
                chosen = wanted[batch[RECORD].to_numpy()]
                if chosen.any():
                    yield self._with_labels(pa.table(batch if chosen.all() else batch.filter(chosen)))

    def _with_labels(self, table: pa.Table) -> pa.Table:
        if not self.label or not len(self.labels) or values.find_column(table.column_names, self.label):
            return table
        return table.append_column(self.label, exact_numbers(self.label_column("label", table[RECORD].to_numpy())))

    def _by_record(self, column: str, kind: type) -> np.ndarray:
        found: np.ndarray = np.zeros(self.count, kind)
        for batch in self._batches(f"SELECT record, {column} FROM deliveries"):
            found[batch.column(0).to_numpy()] = batch.column(1).to_numpy()
        return found

    def _batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self.ledger.database.cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")
            yield from cursor.sql(sql).to_arrow_reader(122_880)
