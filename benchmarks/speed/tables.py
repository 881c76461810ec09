"""Times the table reader and writer beside pyarrow's own, which guess types and check less."""

import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

from acquire.core import tables
from acquire.core.terminal import table as aligned

PEERS: dict[str, tuple[Callable[[Path], object], Callable[[pa.Table, Path], object] | None]] = {
    "parquet": (lambda path: deque(pq.ParquetFile(path).iter_batches(250_000), maxlen=0), pq.write_table),
    "csv": (pyarrow.csv.read_csv, pyarrow.csv.write_csv),
    "jsonl": (pyarrow.json.read_json, None),
}


def people(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    columns = {"id": np.arange(rows), "income": random.normal(50_000, 9_000, rows).round(2)}
    columns |= {f"count_{n}": random.integers(0, 10**n, rows) for n in range(1, 6)}
    words = pa.array([f"word {n}" for n in range(1000)])
    return pa.table(columns | {f"text_{n}": words.take(random.integers(0, 10**n, rows)) for n in range(1, 4)})


def cpu_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once(), once())


def read(path: Path) -> None:
    deque(tables.read_batches(path), maxlen=0)


def main() -> None:
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in (200_000, 2_000_000):
            table = people(rows)
            for suffix, (peer_read, peer_write) in PEERS.items():
                path = Path(folder, f"people.{suffix}")
                their_write = partial(peer_write, table, path.with_stem("peer")) if peer_write else None
                jobs: dict[str, tuple[Callable[[], object], Callable[[], object] | None]] = {
                    "write": (partial(tables.write_table, table.to_batches(250_000), path), their_write),
                    "read": (partial(read, path), partial(peer_read, path)),
                }
                for job, (ours, theirs) in jobs.items():
                    seconds = f"{cpu_seconds(ours):.2f}", f"{cpu_seconds(theirs):.2f}" if theirs else "none"
                    lines.append([f"{job} {suffix}", f"{rows:,}", *seconds])
    print(aligned(["10 columns", "rows", "acquire, CPU s", "pyarrow, CPU s"], lines))


if __name__ == "__main__":
    main()
