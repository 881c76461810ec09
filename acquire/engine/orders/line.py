"""The line to one vendor: its own thread, and what may safely be tried again."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, TypeVar

from acquire.core.errors import AcquireError
from acquire.core.money import to_nanos
from acquire.ledger.store import now
from acquire.sources.base import Delivery, Malformed, NotCharged, Order, SoldOut, Source

T = TypeVar("T")
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 300.0


@dataclass
class Reply:
    outcome: Literal["answered", "refused", "sold_out", "unknown", "cut_off"]
    answer: Any = None  # a Delivery, or the ticket of a slow order
    note: str = ""
    raws: tuple[bytes | str, ...] = ()
    retry_after: float | None = None

    def __post_init__(self) -> None:
        self.note = self.note.encode(errors="backslashreplace").decode()  # the ledger takes only valid text


class Line:
    """A connector lives on one thread, so that it needs no locks and vendors can be called at the same time."""

    def __init__(self, make: Callable[[], Source], retries: int) -> None:
        self.thread, self.retries = ThreadPoolExecutor(1, "vendor"), retries
        self.not_before = 0.0  # a vendor that asks for a pause gets it, whichever order comes next
        self.source = self.call(make)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return self.thread.submit(function, *arguments).result()

    def send(self, order: Order, resend_until: datetime | None, again: bool, stop: threading.Event) -> "Future[Reply]":
        """Fetch or submit the order. `again` says that it may have been sent before."""
        return self.thread.submit(self._send, order, resend_until, again, stop)

    def poll(self, order: Order, ticket: Any) -> "Future[Reply]":
        return self.thread.submit(_attempt, lambda: _as_delivery(self.source.poll(order, ticket)))

    def worst_case(self, order: Order) -> int:
        """The most that the vendor's own meter can add, in billionths."""
        if type(self.source).worst_case is Source.worst_case:
            return 0
        return max(to_nanos(Decimal(str(self.call(self.source.worst_case, order)))), 0)

    def close(self) -> None:
        self.thread.submit(self.source.close)
        self.thread.shutdown(wait=False)

    def _send(self, order: Order, resend_until: datetime | None, maybe_charged: bool, stop: threading.Event) -> Reply:
        source, reply = self.source, Reply("refused", note="It asked not to be called yet.")
        raws: tuple[bytes | str, ...] = ()
        for tries in range(self.retries + 1):
            pause = max(self.not_before - time.monotonic(), 0)
            is_remembered = resend_until is not None and (resend_until - now()).total_seconds() > pause
            if reply.outcome == "sold_out" or pause > LONGEST_PAUSE or (maybe_charged and not is_remembered):
                break
            if (pause or tries) and stop.wait(pause):
                return Reply("cut_off" if maybe_charged else "refused", note=reply.note, raws=raws)
            reply = _attempt(lambda: source.submit(order) if source.slow else _as_delivery(source.fetch(order)))
            raws += reply.raws
            if reply.outcome == "answered":
                return Reply("answered", reply.answer, raws=raws)
            maybe_charged |= reply.outcome == "unknown"
            backoff = min(FIRST_PAUSE * 2**tries, 30) * (reply.outcome != "sold_out")
            self.not_before = time.monotonic() + (backoff if reply.retry_after is None else reply.retry_after)
        return Reply("unknown" if maybe_charged else reply.outcome, note=reply.note, raws=raws)


def _attempt(call: Callable[[], Any]) -> Reply:
    try:
        return Reply("answered", call())
    except NotCharged as refusal:
        try:
            pause = None if refusal.retry_after is None else float(refusal.retry_after)
        except (TypeError, ValueError):
            pause = None
        return Reply("refused", note=str(refusal) or "refused", retry_after=pause)
    except SoldOut as end:
        return Reply("sold_out", note=str(end))
    except Malformed as error:
        return Reply("unknown", note=str(error), raws=(error.raw,))
    except AcquireError as error:
        return Reply("unknown", note=str(error))
    except (Exception, SystemExit) as error:
        return Reply("unknown", note=f"{type(error).__name__}: {error}")


def _as_delivery(answer: Any) -> Delivery:
    delivery = answer if isinstance(answer, Delivery) else Delivery(answer)
    if hasattr(delivery.records, "__next__"):  # a generator does its buying as it is read, so read it here
        return replace(delivery, records=list(delivery.records))
    return delivery
