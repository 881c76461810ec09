"""Reads a file source ahead, so that an order of one record costs no more work than a slice."""

from acquire.records.intake import Batch, Intake, Origin
from acquire.sources.file import File

LEAST_AHEAD, MOST_AHEAD = 512, 16_384


class Shelf:
    """The next records of one part of a file. No decision looks at them before they are paid for."""

    def __init__(self, file: File, part: int, origin: Origin, intake: Intake) -> None:
        self.file, self.part, self.origin, self.intake = file, part, origin, intake
        self.ahead: Batch | None = None
        self.start = 0

    @property
    def size(self) -> int:
        return int(self.file.sizes[self.part])

    def take(self, cursor: int, count: int) -> Batch:
        if self.ahead is None or not self.start <= cursor <= self.start + len(self.ahead) - count:
            rows = self.file.read(
                self.part,
                cursor,
                max(count, min(max(cursor // 4, LEAST_AHEAD), MOST_AHEAD) if count < LEAST_AHEAD else 0),
            )
            self.ahead, self.start = self.intake.judge(self.intake.shape(rows, self.origin), self.origin), cursor
        batch = self.ahead.slice(cursor - self.start, cursor - self.start + count)
        if cursor + count >= self.start + len(self.ahead):
            self.ahead = None
        return batch
