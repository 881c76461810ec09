"""Finds the records that make a labeller reject a whole call, so that the others still get their labels."""

from collections.abc import Iterator
from typing import Any

PARTS = 5  # fewer records are sent again than by halving, at the price of a few more calls
MOST_LONE_REJECTIONS = 5  # with nothing accepted, after which the fault is taken to be in the settings

Rows = list[dict[str, Any]]


class Splitter:
    """Gives the parts of an order in turn and, each time a part is rejected, its pieces.

    A record that is rejected alone is blamed only where there is a sign that the settings are not at fault.
    """

    def __init__(self, parts: list[Rows], has_worked: bool) -> None:
        self.waiting, self.has_worked = parts[::-1], has_worked
        self.is_small = sum(map(len, parts)) < MOST_LONE_REJECTIONS  # too small to show a sign by itself
        self.labels: Rows = []
        self.for_content: Rows = []  # rejected alone, for something in the text that was sent
        self.for_no_reason: Rows = []  # rejected alone, for a reason that may be any setting's
        self.accepted = False
        self.note = ""

    def __iter__(self) -> Iterator[Rows]:
        while self.waiting and (self.accepted or len(self.for_no_reason) < MOST_LONE_REJECTIONS):
            yield self.waiting.pop()

    def accept(self, labels: Rows) -> None:
        self.labels += labels
        self.accepted = True

    def doubt(self, errors: Rows) -> None:
        """A reply that has errors and no label may show a fault in the settings, as a rejection may."""
        self.for_content += errors

    def reject(self, part: Rows, why: str, names_content: bool = False) -> None:
        self.note = why
        if len(part) > 1:
            self.waiting += reversed(pieces(part, -(-len(part) // PARTS)))
        else:
            rejected = self.for_content if names_content else self.for_no_reason
            rejected.append({"_record": part[0]["_record"], "error": why})

    def rows(self) -> Rows:
        if self.accepted or (self.has_worked and self.is_small):
            return self.labels + self.for_content + self.for_no_reason
        return self.for_content if self.has_worked or self.is_small else []


def pieces(records: Rows, size: int) -> list[Rows]:
    return [records[start : start + size] for start in range(0, len(records), size)]
