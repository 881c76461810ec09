"""The usable records, with where each came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from acquire.campaign.amounts import Measure
from acquire.campaign.spec import Loaded
from acquire.core import tables
from acquire.core.errors import InputError
from acquire.core.values.records import common_schema, conform
from acquire.ledger.rows import RowReader, shapes
from acquire.ledger.store import OUTCOMES, Ledger, reading
from acquire.records.columns import RECORD, RESERVED
from acquire.records.intake import Intake, Origin
from acquire.records.tally import Tally

PROVENANCE = ("_record", "_source", "_kind", "_round", "_order", "_outcome", "_cost", "_labelled_by", "_confidence")


def export(loaded: Loaded, path: Path, owned: bool, exact: bool, provenance: bool, raw: bool) -> int:
    spec = loaded.spec
    inputs = [
        spec.data.owned,
        spec.data.validation,
        *((source.model_extra or {}).get("path") for source in spec.sources.values()),
    ]
    for place in inputs:
        if isinstance(place, str | Path) and path.resolve().match(str((loaded.folder / place).resolve())):
            raise InputError(f'{path} is one of the campaign\'s own inputs ("{place}"). Write somewhere else.')
    with exporting(loaded, owned, exact, provenance) as batches:
        return tables.write_table(batches, path, spreadsheet=not raw)


@contextmanager
def exporting(loaded: Loaded, owned: bool, exact: bool, provenance: bool) -> Iterator[Iterator[pa.Table]]:
    if exact and not loaded.spec.require:
        raise InputError("--exact gives just the required counts, and this campaign has no [[require]].")
    with reading(loaded.ledger) as ledger:
        yield Export(loaded, ledger, owned, exact, provenance).batches()


class Export:
    def __init__(self, loaded: Loaded, ledger: Ledger, with_owned: bool, exact: bool, provenance: bool) -> None:
        self.ledger, self.with_owned, self.provenance = ledger, with_owned, provenance
        self.intake = Intake(loaded.spec, Measure(loaded.spec.data), [])
        self.reader = RowReader(ledger, loaded.spec.data.label)
        self.orders = ledger.database.sql(
            "SELECT source, kind, round, order_id, task FROM orders ORDER BY number"
        ).to_arrow_table()
        has_owned = ledger.value("SELECT true FROM duckdb_tables() WHERE table_name = 'owned'")
        self.owned = ledger.database.sql("FROM owned").to_arrow_table() if has_owned else None
        self.wanted = self.reader.usable
        if exact:
            self._keep_only_the_required()

    def batches(self) -> Iterator[pa.Table]:
        """All of one schema. Finding it takes a pass of its own, unless all the records came alike."""
        if len(shapes(self.ledger)) == 1 and self.wanted.any() and not self.with_owned and not len(self.reader.labels):
            yield from self._tables()
            return
        schema = common_schema(self._tables())
        schema = pa.schema(sorted(schema, key=lambda field: field.name in PROVENANCE) or [(RECORD, pa.int64())])
        yield schema.empty_table()
        yield from (conform(table, schema) for table in self._tables())

    def _tables(self) -> Iterator[pa.Table]:
        if self.with_owned and self.owned:
            outcomes = np.where(self.owned["_held_out"].to_numpy(), "validation", "owned")
            origin = {"_source": pa.repeat("owned", len(outcomes)), "_kind": pa.repeat("labelled", len(outcomes))}
            yield self._dressed(self.owned.drop_columns("_held_out"), origin | {"_outcome": pa.array(outcomes)})
        for table in self.reader.scan(self.wanted):
            yield self._dressed(table, self._origin(table[RECORD].to_numpy()) if self.provenance else {})

    def _dressed(self, table: pa.Table, origin: dict[str, pa.Array]) -> pa.Table:
        dropped = (*RESERVED, *(PROVENANCE if self.provenance else ()))
        table = table.select([name for name in table.column_names if name not in dropped])
        table = table.rename_columns(self.intake.columns.unify(table.column_names))
        for name, column in origin.items() if self.provenance else ():
            table = table.append_column(name, column)
        return table

    def _origin(self, records: np.ndarray) -> dict[str, pa.Array]:
        reader, orders = self.reader, self.orders.take(self.reader.order[records])
        nanos = pa.array(reader.nanos[records]).cast(pa.decimal128(19, 0))
        columns = [
            records,
            *orders.columns[:4],
            pa.array(OUTCOMES).take(reader.outcome[records]),
            nanos.view(pa.decimal128(19, 9)),
        ]
        if len(reader.labels):
            columns += [reader.label_column(name, records) for name in ("made_by", "confidence")]
        return dict(zip(PROVENANCE, (pa.array(c) if isinstance(c, np.ndarray) else c for c in columns), strict=False))

    def _keep_only_the_required(self) -> None:
        """The earliest records that fill the counts, owned ones first, with none that every group can spare."""
        reader, intake = self.reader, self.intake
        kinds = self.orders["kind"].to_numpy()
        awaits_label = (self.orders["task"].to_numpy() == "candidates")[reader.order]
        awaits_label[reader.labelled] = False
        held = len(self.owned or ())
        groups = np.full((held + reader.count, len(intake.layers) + 1), -1, np.int16)
        sizes = np.zeros(len(groups)) if intake.measure.column else None

        def place(table: pa.Table, rows: np.ndarray, kind: str) -> None:
            origin = Origin(0, "", kind, "")
            groups[rows] = intake.place(table, origin)
            if sizes is not None:
                sizes[rows] = intake.sizes(table, origin)

        if self.owned:
            place(self.owned, np.arange(held), "labelled")
        for kind in set(kinds):
            for table in reader.scan(
                self.wanted & ~awaits_label & (kinds == kind)[reader.order], list(intake.named_columns)
            ):
                place(table, held + table[RECORD].to_numpy(), kind)
        chosen = _fewest(Tally(intake), groups, sizes)
        self.owned, self.wanted = self.owned and self.owned.filter(chosen[:held]), chosen[held:]


def _fewest(tally: Tally, groups: np.ndarray, sizes: np.ndarray | None) -> np.ndarray:
    chosen = tally.count(groups, sizes)[1]
    taken = (
        tally.hits(groups[chosen])
        if sizes is None
        else np.where(tally.by_size, tally.hits(groups[chosen], sizes[chosen]), tally.hits(groups[chosen]))
    )
    spare, by_size = np.append(taken - tally.need, np.inf), np.append(tally.by_size, False)
    for row in np.flatnonzero(chosen & (spare[groups] > 0).all(axis=1)):
        amounts = np.where(by_size[groups[row]], 0 if sizes is None else sizes[row], 1)
        if (spare[groups[row]] >= amounts).all():
            spare[groups[row]] -= amounts
            chosen[row] = False
    return chosen
