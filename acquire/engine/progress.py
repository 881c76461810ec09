"""Keeps a run's own row in the ledger, and the snapshot that `status` reads meanwhile."""

import json
import time
from typing import Any

from acquire.core.money import from_nanos
from acquire.engine.course import Course
from acquire.engine.watcher import Watcher
from acquire.ledger import status
from acquire.ledger.store import now

SNAPSHOT_SECONDS = 0.25


class Progress:
    def __init__(self, course: Course, watcher: Watcher) -> None:
        self.course, self.state, self.watcher = course, course.state, watcher
        self.ledger, self.shown = course.state.ledger, -SNAPSHOT_SECONDS
        self.run, self.started = self.ledger.value("SELECT count(*) + 1 FROM runs"), now()
        with self.ledger.transaction():
            course.record_version()
            self.ledger.rows("UPDATE progress SET have = ?", json.dumps(self.state.tally.have.tolist()))
            self.save("running")

    def save(self, outcome: str, reason: str = "", more: dict[str, Any] | None = None, is_final: bool = False) -> None:
        """`is_final` says that running again could achieve nothing."""
        state = self.state
        detail = json.dumps(state.detail() | self.course.detail() | {"round": state.round} | (more or {}))
        final_at = from_nanos(state.spent) if is_final else None
        row = (self.run, state.version, self.started, outcome, state.redact(reason), final_at, detail)
        self.ledger.insert("runs", row, replace=True)
        self.show(at_once=True)

    def show(self, at_once: bool = False) -> None:
        if (at_once or time.monotonic() - self.shown > SNAPSHOT_SECONDS) and (current := status.summarise(self.ledger)):
            status.write_snapshot(self.ledger.path, current)
            self.watcher.progress(current)
            self.shown = time.monotonic()
