"""The usable records, with where each came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.campaign.amounts import Measure
from acquire.campaign.spec import Loaded
from acquire.core import tables
from acquire.core.errors import InputError
from acquire.core.tables import files
from acquire.core.tables.write import defused
from acquire.core.values import as_numbers, typed
from acquire.core.values.records import common_schema, conform
from acquire.ledger.rows import RowReader, shapes
from acquire.ledger.store import OUTCOMES, Ledger, reading
from acquire.records.columns import PROVENANCE, RECORD, RESERVED
from acquire.records.intake import Intake, Origin
from acquire.records.tally import Tally

SPREADSHEETS, TEXT_FILES = (".csv", ".tsv"), (".csv", ".tsv", ".txt", ".xlsx")


def export(loaded: Loaded, path: Path, owned: bool, exact: bool, provenance: bool, raw: bool) -> dict[str, Any]:
    for place in _inputs(loaded):
        if path.resolve().match(str((loaded.folder / place).resolve())):
            raise InputError(f'{path} is one of the campaign\'s own inputs ("{place}"). Write somewhere else.')
    is_spreadsheet, changed = files.suffix(path.name) in SPREADSHEETS, set[str]()

    def made_safe(table: pa.Table) -> pa.Table:
        safe = defused(table)
        changed.update(name for name, *pair in zip(table.column_names, table, safe, strict=True) if pair[0] != pair[1])
        return safe

    with exporting(loaded, owned, exact, provenance, with_numbers=not is_spreadsheet) as batches:
        count = tables.write_table(map(made_safe, batches) if is_spreadsheet and not raw else batches, path)
    return {"path": str(path), "records": count, "columns_with_apostrophes": sorted(changed)}


@contextmanager
def exporting(
    loaded: Loaded, owned: bool, exact: bool, provenance: bool, with_numbers: bool
) -> Iterator[Iterator[pa.Table]]:
    """`with_numbers` turns the decimals of text files, which the ledger keeps as they were spelt, into numbers."""
    if exact and not loaded.spec.require:
        raise InputError("--exact gives just the required counts, and this campaign has no [[require]].")
    from_text = any(files.suffix(str(place)) in TEXT_FILES for place in _inputs(loaded))
    with reading(loaded.ledger) as ledger:
        yield Export(loaded, ledger, owned, exact, provenance).batches(with_numbers and from_text)


def _inputs(loaded: Loaded) -> list[str | Path]:
    spec = loaded.spec
    paths = [(source.model_extra or {}).get("path") for source in spec.sources.values()]
    return [place for place in (spec.data.owned, spec.data.validation, *paths) if isinstance(place, str | Path)]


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

    def batches(self, with_numbers: bool) -> Iterator[pa.Table]:
        """All of one schema. Finding it takes a pass of its own, unless all the records came alike."""
        decimals = self._decimal_columns() if with_numbers else set()

        def parts() -> Iterator[pa.Table]:
            for table in self._tables():
                for name in decimals.intersection(table.column_names):
                    table = table.set_column(table.column_names.index(name), name, as_numbers(table[name], name))
                yield table

        if len(shapes(self.ledger)) == 1 and self.wanted.any() and not self.with_owned and not len(self.reader.labels):
            yield from parts()
            return
        fields = sorted(common_schema(parts()), key=lambda field: field.name in PROVENANCE)
        schema = pa.schema(fields or [(RECORD, pa.int64())])
        yield schema.empty_table()
        yield from (conform(table, schema) for table in parts())

    def _decimal_columns(self) -> set[str]:
        """Those that have text such as "1.50", and nothing anywhere but numbers and gaps."""
        decimals, others = set(), {*PROVENANCE, *self.intake.data.id}
        for table in self._tables():
            for name, column in zip(table.column_names, table.columns, strict=True):
                if name not in others and column.null_count < len(column):
                    kind = typed(table.select([name])).schema.types[0]
                    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
                        others.add(name)
                    elif column.type == pa.string() and pa.types.is_floating(kind):
                        decimals.add(name)
        return decimals - others

    def _tables(self) -> Iterator[pa.Table]:
        if self.with_owned and self.owned:
            outcomes = np.where(self.owned["_held_out"].to_numpy(), "validation", "owned")
            origin = {"_source": pa.repeat("owned", len(outcomes)), "_kind": pa.repeat("labelled", len(outcomes))}
            yield self._dressed(self.owned.drop_columns("_held_out"), origin | {"_outcome": pa.array(outcomes)})
        for table in self.reader.scan(self.wanted):
            yield self._dressed(table, self._origin(table[RECORD].to_numpy()) if self.provenance else {})

    def _dressed(self, table: pa.Table, origin: dict[str, pa.Array]) -> pa.Table:
        table = table.select([name for name in table.column_names if name not in RESERVED])
        names = [f"{name}_2" if name in PROVENANCE and self.provenance else name for name in table.column_names]
        table = table.rename_columns(self.intake.columns.unify(names))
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
