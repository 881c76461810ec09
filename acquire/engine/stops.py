"""The ways in which a run ends before its goal is met. None of them is a failure."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Stop(Exception):
    state: str


class Waiting(Stop):
    """For approval, a delivery or a score."""

    state = "waiting"


class Short(Stop):
    """Money, supply or rounds have ended."""

    state = "short"


class Interrupted(Waiting):
    def __init__(self) -> None:
        super().__init__("Stopped by Ctrl-C. Run it again to resume.")


@contextmanager
def ctrl_c_sets(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C only sets `stop`, so that orders under way finish and are booked. A second does not wait."""

    def interrupt(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
