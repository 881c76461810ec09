"""An order as one batch: as many calls as the vendor's limits allow, and what came of them."""

import re
from dataclasses import asdict, replace
from decimal import Decimal
from typing import Any

import httpx

from acquire.core.money import show
from acquire.sources import web
from acquire.sources.base import Delivery, NotCharged, Order, Unanswered
from acquire.sources.labelling import once_each
from acquire.sources.openai.batches import ENDED, Batches
from acquire.sources.openai.calls import Calls, call_for, still_alone
from acquire.sources.openai.forms import Form
from acquire.sources.openai.replies import Completion, Rejection, read_reply
from acquire.sources.openai.tokens import Usage
from acquire.sources.splitting import Rows, Splitter

LARGEST_FILE = 200 * 10**6  # bytes
OF_A_LIMIT = 0.8  # is planned for, since bytes and tokens are estimated
_QUEUE_IS_FULL = re.compile(r"token_limit_exceeded|enqueued token limit", re.IGNORECASE)
_STATED_LIMIT = re.compile(r"limit: (\d[\d,]*)", re.IGNORECASE)

Ticket = dict[str, Any]


class BatchOrders:
    """Batches outlive a run, so what one teaches is kept in the cursor: "alone", "form", and "tokens" for the queue."""

    def __init__(self, calls: Calls, discount: float) -> None:
        self.calls, self.api = calls, Batches(calls.endpoint, calls.billing)
        self.share = 1 - Decimal(str(discount))
        self.loss = ""  # of results that were paid for, in this run

    def split(self, order: Order) -> list[Order]:
        if order.records is not None:
            return [call_for(order, part) for part in self.calls.parts(once_each(order.records), order.cursor)]
        starts, size = range(0, order.count, self.calls.batch), self.calls.batch
        return [replace(order, key=f"{order.key}-{at}", count=min(size, order.count - at)) for at in starts]

    def fitting(self, order: Order) -> list[Order]:
        """The first of its calls that keep within the largest file, and within the queue if its limit is known."""
        calls, most_tokens, size, tokens = self.split(order), web.at(order.cursor, "tokens"), 0, 0
        for place, call in enumerate(calls):
            size, tokens = size + self.calls.likely_bytes(call), tokens + self.calls.likely_read(call)
            if place and (size > OF_A_LIMIT * LARGEST_FILE or (most_tokens and tokens > most_tokens)):
                return calls[:place]
        return calls

    def submit(self, order: Order, errors: Rows) -> Ticket:
        """`errors` are for the records that were left out of the order."""
        if self.loss:
            raise NotCharged(f"{self.loss} Run again to order them anew.", lasting=True)
        form, sent, size = self._form(order), [], 0
        lines: list[bytes] = []
        for call in self.fitting(order):
            line = self.api.line(len(lines), self.calls.body(call, form))
            if (size := size + len(line)) > LARGEST_FILE and lines:
                break
            lines.append(line)
            sent.append(call)
        return {
            "batch": self.api.start(order.key, lines) if lines else None,
            "calls": [
                call.count if call.records is None else [row["_record"] for row in call.records] for call in sent
            ],
            "errors": errors,
        }

    def poll(self, order: Order, ticket: Ticket) -> Delivery:
        if not ticket["batch"]:
            return Delivery(ticket["errors"])
        batch = self.api.state(ticket["batch"])
        if batch["status"] not in ENDED:
            return Delivery([], done=False)
        sent = _as_sent(order, ticket)
        if (results := self.api.results(batch)) is None:
            return self._lost(batch, sent)
        done = [(sent[place], self._read(sent[place], result)) for place, result in sorted(results.items())]
        failure = web.vendor_words(web.at(batch, "errors.data"))
        notes = [note for note in (failure, *(completion.note for _, completion in done)) if note]
        if batch["status"] != "completed":
            notes.append(f"The batch is {batch['status']}.")
        cursor = dict(order.cursor) if isinstance(order.cursor, dict) else {}
        if _QUEUE_IS_FULL.search(failure):
            cursor["tokens"] = self._room_in_queue(failure, sent)
        if (form := self._mended_form(order, [completion for _, completion in done])) != self.calls.form:
            cursor["form"] = asdict(form)
        if order.records is None:
            rows = [row for _, completion in done for row in completion.rows]
        else:
            rows, suspects = _labels(done)
            cursor["alone"] = still_alone(order.cursor, suspects, rows)
        return Delivery(
            rows + ticket.get("errors", []),
            cursor or None,
            cost=sum((self.calls.cost(call, completion, self.share) for call, completion in done), Decimal(0)),
            raw=b"\n".join(completion.raw for _, completion in done),
            note=notes[0] if notes else "",
        )

    def cancel(self, ticket: Ticket) -> None:
        if ticket["batch"]:
            self.api.cancel(ticket["batch"])

    def _form(self, order: Order) -> Form:
        """What the settings ask for, less what the server has refused."""
        wanted, taken = self.calls.form, Form(**web.at(order.cursor, "form") or asdict(self.calls.form))
        return Form(wanted.schema and taken.schema, wanted.logprobs and taken.logprobs, taken.limit)

    def _mended_form(self, order: Order, completions: list[Completion]) -> Form:
        form = self._form(order)
        refusals = (completion.note for completion in completions if completion.rejection is Rejection.REQUEST)
        return form.mended(next(refusals, ""))

    def _room_in_queue(self, failure: str, sent: list[Order]) -> int:
        """Half of what failed at most, since the account's other batches may hold part of the limit."""
        room = sum(map(self.calls.likely_read, sent)) / 2
        if stated := _STATED_LIMIT.search(failure):
            room = min(room, OF_A_LIMIT * int(stated[1].replace(",", "")))
        return max(int(room), 1)

    def _lost(self, batch: dict[str, Any], sent: list[Order]) -> Delivery:
        """The order ends at what was billed. Nothing is bought again until the user has been told."""
        usage = Usage.of_batch(batch)
        cost = self.calls.prices.cost(usage) if usage else sum(map(self.calls.most, sent), Decimal(0))
        billed = show(float(cost * self.share), self.calls.prompt.context.currency)
        self.loss = f"Batch {batch['id']} cost {billed}, but the vendor deleted its results before they were collected."
        return Delivery([], cost=cost * self.share, note=self.loss)

    def _read(self, call: Order, result: dict[str, Any]) -> Completion:
        """One line of a batch's results. A call that failed there is not billed."""
        if not result.get("response"):
            return Completion(billed=False, note=web.vendor_words(result))
        response = httpx.Response(result["response"]["status_code"], json=result["response"].get("body"))
        try:
            return read_reply(response, call, self.calls.prompt, self.calls.billing)
        except (NotCharged, Unanswered) as error:
            return Completion(billed=False, note=str(error), raw=response.content)


def _as_sent(order: Order, ticket: Ticket) -> list[Order]:
    """The order's calls. A record that has been erased since is only a number."""
    records = {record["_record"]: record for record in order.records or ()}
    return [
        replace(order, count=asked)
        if isinstance(asked, int)
        else call_for(order, [records.get(number, {"_record": number}) for number in asked])
        for asked in ticket["calls"]
    ]


def _labels(done: list[tuple[Order, Completion]]) -> tuple[Rows, Rows]:
    """The rows, and the records of the calls that one of them may have sunk."""
    has_worked = any(completion.has_labels for _, completion in done)
    judge, suspects = Splitter([call.records or [] for call, _ in done], has_worked), []
    for call, completion in done:
        is_of_content = completion.rejection is Rejection.CONTENT
        if completion.has_labels:
            judge.accept(completion.rows)
        elif completion.rows:
            judge.doubt(completion.rows)
        elif completion.rejection and call.count == 1:
            judge.reject(call.records or [], completion.note, is_of_content)
        elif completion.rejection and (is_of_content or has_worked):
            suspects += call.records or []
    return judge.rows(), suspects
