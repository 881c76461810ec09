"""While a run waits for deliveries, it lets go of the ledger between polls, so that colleagues can use it."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from acquire.ledger import access
from acquire.ledger.summary import has_every_fact
from acquire.records.open_ledger import OpenLedger
from acquire.status import describe

EDITED_MESSAGE = "The campaign file was edited while the run waited. Run it again to go on under the edit."


class Outdated(Exception):
    """What the run holds in memory may no longer be so. It must write nothing more, and open the ledger anew."""

    def __init__(self, is_interrupted: bool) -> None:
        self.is_interrupted = is_interrupted


class Waiting:
    """It lasts as long as the run, however often that opens the ledger."""

    def __init__(self, stack: ExitStack, file: Path | None, text: str) -> None:
        """`file` is the campaign file, and `text` what it said when the run began."""
        self.stack, self.file, self.text = stack, file, text
        self.has_begun = False
        self.described: OpenLedger | None = None  # whose status the ledger has

    def rest(self, opened: OpenLedger, stop: threading.Event, sum_up: Callable[[], None], seconds: float) -> None:
        """`sum_up` brings up to date what colleagues will read, beside the status."""
        ledger = opened.facts.ledger
        opened.journal.commit()
        if not self.has_begun:
            self.stack.enter_context(access.waiting(ledger.path))
            self.has_begun = True
        if self.described is not opened or not has_every_fact(ledger):
            sum_up()
            describe.save_status(opened)
            self.described = opened
        try:
            is_untouched = access.lend(ledger, lambda: stop.wait(seconds))
        except KeyboardInterrupt:
            raise Outdated(is_interrupted=True) from None
        if not is_untouched or self.is_file_edited:
            raise Outdated(stop.is_set())

    @property
    def is_file_edited(self) -> bool:
        with suppress(OSError, UnicodeError):  # an editor may be in the middle of saving it
            return self.file is not None and self.file.read_text(encoding="utf-8-sig") != self.text
        return False
