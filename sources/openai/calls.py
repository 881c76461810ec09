"""One call to the model: its body, what it may cost, and what it did cost."""

import json
import math
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from acquire.sources import web
from acquire.sources.base import Order
from acquire.sources.openai import media
from acquire.sources.openai.chances import ALTERNATIVES
from acquire.sources.openai.endpoint import Endpoint
from acquire.sources.openai.forms import Form
from acquire.sources.openai.prompts import Prompt
from acquire.sources.openai.replies import Completion, Rejection, read_reply
from acquire.sources.openai.tokens import TokenPrices, Usage
from acquire.sources.splitting import Rows, pieces

TEMPLATE_TOKENS = 500  # allowed for what a server's chat template adds to the prompt
BYTES_PER_TOKEN = 3.5  # of English in JSON, until the server has reported a count
TOKENS_PER_LABEL = 25


@dataclass
class Calls:
    """Each call is an `Order` of its own. Threads may share this: what it learns, it keeps by one assignment."""

    model: str
    prompt: Prompt
    endpoint: Endpoint
    billing: web.Billing
    prices: TokenPrices
    params: dict[str, Any]
    form: Form
    tokens_per_record: int
    reasoning_tokens: int
    batch: int = 1  # records in one call
    bytes_per_token: float = BYTES_PER_TOKEN
    has_answered: bool = False

    def parts(self, records: Rows, cursor: Any) -> list[Rows]:
        """The records of each call. Those that the cursor names were in a rejected call before, and go alone."""
        suspects = set(web.at(cursor, "alone") or ())
        alone = [[record] for record in records if record["_record"] in suspects]
        return alone + pieces([record for record in records if record["_record"] not in suspects], self.batch)

    def complete(self, call: Order) -> Completion:
        """A request that is refused at no cost is sent again in other forms, and the one that works is kept."""
        form, may_guess, tried = self.form, not self.has_answered, []
        untried = [form]
        while untried:
            form = untried.pop(0)
            if (body := self.body(call, form)) in tried:
                continue
            tried.append(body)
            completion = self._send(call, body)
            if completion.rejection is not Rejection.REQUEST or completion.billed:
                break
            if (mended := form.mended(completion.note)) != form:
                untried = [mended]
            elif may_guess and not untried:
                untried = form.plainer()
        if completion.ran:
            self.form, self.has_answered = form, True
        if completion.usage and completion.rows and not self._image_tiles(call):
            self.bytes_per_token = max(self._text_bytes(call), 1) / completion.usage.read
        return completion

    def body(self, call: Order, form: Form) -> dict[str, Any]:
        body = {"model": self.model, "messages": self.prompt.messages(call), form.limit: self._most_written(call)}
        if form.schema and (response_format := self._response_format(call)):
            body["response_format"] = response_format
        if form.logprobs and call.records and self.prompt.classes.names and not self.prompt.classes.takes_tags:
            body |= {"logprobs": True, "top_logprobs": ALTERNATIVES}
        return body | self.params

    def cost(self, call: Order, completion: Completion, share: Decimal = Decimal(1)) -> Decimal:
        """What the server says it charged, or else `share` of the price of the tokens that it reports.

        With neither, a filtered prompt is estimated, and a reply is at its worst.
        """
        # A gateway that does not know the model's price says 0.
        if completion.stated_cost and self.prompt.context.currency == "USD":
            return completion.stated_cost
        if completion.usage or not completion.billed:
            return self.prices.cost(completion.usage or Usage(0)) * share
        return (self.most(call) if completion.ran else self.prices.cost(Usage(self.likely_read(call)))) * share

    def most(self, call: Order) -> Decimal:
        # No token of text is shorter than a byte.
        read = self._text_bytes(call) + self._settings_bytes(call) + TEMPLATE_TOKENS
        read += self._image_tiles(call) * media.MOST_TOKENS_PER_TILE
        return self.prices.most(Usage(read, self._most_written(call)))

    def likely(self, call: Order) -> Decimal:
        each = self.tokens_per_record / 2 if call.records is None else min(self.tokens_per_record, TOKENS_PER_LABEL)
        return self.prices.cost(Usage(self.likely_read(call), round(call.count * each + self.reasoning_tokens / 2)))

    def likely_read(self, call: Order) -> int:
        of_text = math.ceil(self._text_bytes(call) / max(self.bytes_per_token, 1))
        return of_text + self._image_tiles(call) * media.LIKELY_TOKENS_PER_TILE

    def likely_bytes(self, call: Order) -> int:
        of_images = self._image_tiles(call) * media.LIKELY_BYTES_PER_TILE
        return self._text_bytes(call) + self._settings_bytes(call) + of_images

    def _send(self, call: Order, body: dict[str, Any]) -> Completion:
        response = self.endpoint.send("POST", "chat/completions", body)
        can_tell_a_cut = not self.endpoint.is_openai and not self._image_tiles(call)
        return read_reply(response, call, self.prompt, self.billing, self.likely_read(call) if can_tell_a_cut else None)

    def _response_format(self, call: Order) -> dict[str, Any] | None:
        # Small models drop records and invent others. Hosted ones seldom do, and are slow with each new schema.
        return self.prompt.response_format(call, is_exact=self.endpoint.is_local)

    def _most_written(self, call: Order) -> int:
        return call.count * self.tokens_per_record + self.reasoning_tokens

    def _text_bytes(self, call: Order) -> int:
        rules, lines = self.prompt.texts(call)
        return len(rules.encode()) + len("\n".join(lines).encode())

    def _settings_bytes(self, call: Order) -> int:
        return len(json.dumps([self.params, self._response_format(call)], default=str))

    def _image_tiles(self, call: Order) -> int:
        return self.prompt.media.count_images(call.records or []) * self.prompt.media.tiles


def call_for(order: Order, records: Rows) -> Order:
    return replace(order, count=len(records), records=records)


def still_alone(cursor: Any, suspects: Rows, rows: Rows) -> list[int]:
    """The records of rejected calls that are still unlabelled. Each gets a call of its own in a later order."""
    alone = {*(web.at(cursor, "alone") or ()), *(record["_record"] for record in suspects)}
    return sorted(alone - {row["_record"] for row in rows})
