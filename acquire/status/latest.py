"""The latest status, in a file beside the ledger, for as long as a command holds that and others cannot open it."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from acquire.ledger import access
from acquire.ledger.database import Ledger
from acquire.ledger.summary import has_every_fact, read_summary


@contextmanager
def writing_in_view(path: Path, patient: bool = True) -> Iterator[Ledger]:
    """The ledger for writing, with a snapshot beside it for as long as others cannot open it."""
    with access.locked(path, patient) as lock, ExitStack() as stack:
        _snapshot(path).unlink(missing_ok=True)
        stack.callback(_snapshot(path).unlink, missing_ok=True)
        ledger = stack.enter_context(access.open_locked(path, lock))
        if has_every_fact(ledger):  # after a kill it has not
            write_snapshot(path, read_summary(ledger))
        yield ledger


def write_snapshot(path: Path, status: dict[str, Any] | None) -> None:
    draft = _snapshot(path).with_suffix(".draft")
    with suppress(OSError):  # it is disposable; a full disk is reported by the ledger's own next write
        draft.write_text(json.dumps(status) if status else "")
        draft.replace(_snapshot(path))


def read_snapshot(path: Path) -> dict[str, Any] | None:
    try:
        return json.loads(_snapshot(path).read_text())
    except (OSError, ValueError):
        return None


def _snapshot(path: Path) -> Path:
    return path.with_suffix(".status.json")
