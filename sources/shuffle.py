"""A table in a seeded random order, kept on disk so that memory does not grow with its rows."""

import tempfile
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa

from acquire.core.hashing import mix

ROW = "_row"  # a record's place in its file
_PART_BITS = np.uint64(10)


class Shuffled:
    """Each batch is sorted by part and then by a hash of the row's number, and written to a scratch file.

    A run of one part's order is then a slice from each batch. The order depends on nothing but the salt and the
    rows' numbers, so a cursor means the same in every run.
    """

    def __init__(self, batches: Iterable[pa.Table], parts: np.ndarray, salt: int) -> None:
        self.salt = salt
        self.scratch = tempfile.TemporaryFile()  # noqa: SIM115 (has no name, so a killed run leaves nothing behind)
        self.starts = [0]
        self.edges: list[np.ndarray] = []  # where each part begins in each batch
        self.spans: list[tuple[int, int]] = []  # where each batch lies in the scratch file
        self.orders: dict[int, np.ndarray] = {}
        with ThreadPoolExecutor(1) as sorter:  # sorts one batch while the next is read
            sorting: Future[None] | None = None
            for batch in filter(len, batches):
                if sorting:
                    sorting.result()
                sorting = sorter.submit(self._add, batch, parts)
            if sorting:
                sorting.result()

    def take(self, part: int, places: np.ndarray) -> pa.Table:
        """The rows at these places in the part's order."""
        positions = self._order(part)[places]
        rising = np.argsort(positions)
        positions = positions[rising]
        pieces = []
        for number, (low, high) in enumerate(pairwise(np.searchsorted(positions, self.starts))):
            if high > low:
                rows, batch = positions[low:high] - self.starts[number], self._batch(number)
                pieces.append(batch.slice(rows[0], len(rows)) if (np.diff(rows) == 1).all() else batch.take(rows))
        back = np.empty_like(rising)
        back[rising] = np.arange(len(rising))
        return pa.table(pa.concat_batches(pieces).take(back))

    def close(self) -> None:
        self.scratch.close()

    def _add(self, batch: pa.Table, parts: np.ndarray) -> None:
        rows = np.arange(self.starts[-1], self.starts[-1] + len(batch))
        order = np.argsort(parts[rows].astype(np.uint64) << (np.uint64(64) - _PART_BITS) | self._rank(rows))
        (shuffled,) = batch.append_column(ROW, pa.array(rows)).combine_chunks().take(order).to_batches()
        self.schema, start = shuffled.schema, self.scratch.tell()
        self.scratch.write(shuffled.serialize())
        self.scratch.flush()
        self.spans.append((start, self.scratch.tell()))
        self.edges.append(np.append(0, np.bincount(parts[rows], minlength=1 << int(_PART_BITS)).cumsum()))
        self.starts.append(int(rows[-1]) + 1)

    def _rank(self, rows: np.ndarray) -> np.ndarray:
        return mix(rows, self.salt) >> _PART_BITS

    def _batch(self, number: int) -> pa.RecordBatch:
        # Mapped anew each time: the pages are let go with the batch, and never add up to the whole file.
        start, stop = self.spans[number]
        mapped = np.memmap(self.scratch, mode="r", offset=start, shape=stop - start)
        return pa.ipc.read_record_batch(pa.py_buffer(mapped), self.schema)

    def _order(self, part: int) -> np.ndarray:
        if part not in self.orders:
            ranks, positions = [], []
            for number, edges in enumerate(self.edges):
                low, high = edges[part : part + 2]
                ranks.append(self._rank(self._batch(number)[ROW][low:high].to_numpy()))
                positions.append(np.arange(low, high, dtype=np.uint32) + self.starts[number])
            self.orders[part] = np.concatenate(positions)[np.argsort(np.concatenate(ranks), kind="stable")]
        return self.orders[part]
