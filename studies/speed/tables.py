"""Times the table reader and writer beside DuckDB's and pandas' own, which guess types and check less."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from acquire.core import tables
from acquire.core.terminal import table as aligned

PANDAS: dict[str, tuple[Callable[[Path], object], Callable[[pd.DataFrame, Path], object]]] = {
    "parquet": (pd.read_parquet, pd.DataFrame.to_parquet),
    "csv": (pd.read_csv, partial(pd.DataFrame.to_csv, index=False)),
    "jsonl": (
        lambda path: pd.concat(pd.read_json(path, lines=True, chunksize=250_000)),
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
    ),
}


def people(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    columns = {"id": np.arange(rows), "income": random.normal(50_000, 9_000, rows).round(2)}
    columns |= {f"count_{n}": random.integers(0, 10**n, rows) for n in range(1, 6)}
    words = pa.array([f"word {n}" for n in range(1000)])
    return pa.table(columns | {f"text_{n}": words.take(random.integers(0, 10**n, rows)) for n in range(1, 4)})


def cpu_seconds(work: Callable[[], object]) -> str:
    start = time.process_time()
    work()
    return f"{time.process_time() - start:.2f}"


def compare(table: pa.Table, folder: Path) -> Iterator[list[str]]:
    """For each format, the seconds that acquire, DuckDB and pandas take to write the table and to read it."""
    frame, database = table.to_pandas(), duckdb.connect()
    database.register("people", table)
    for suffix, (pandas_read, pandas_write) in PANDAS.items():
        path, other = folder / f"people.{suffix}", folder / f"other.{suffix}"
        writers: list[Callable[[], object]] = [
            partial(tables.write_table, table.to_batches(250_000), path),
            partial(database.execute, "COPY people TO ?", [str(other)]),
            partial(pandas_write, frame, other),
        ]
        readers: list[Callable[[], object]] = [
            partial(tables.read_table, path),
            partial(lambda query: database.sql(query).to_arrow_table(), f"FROM '{path}'"),
            partial(pandas_read, path),
        ]
        yield [f"write {suffix}", f"{len(table):,}", *map(cpu_seconds, writers)]
        yield [f"read {suffix}", f"{len(table):,}", *map(cpu_seconds, readers)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        list(compare(people(1000), Path(folder)))  # so that no import is timed
        lines = [line for rows in (200_000, 2_000_000) for line in compare(people(rows), Path(folder))]
    print(aligned(["10 columns", "rows", "acquire, CPU s", "DuckDB", "pandas"], lines))


if __name__ == "__main__":
    main()
