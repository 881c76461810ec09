"""The connector: it checks the settings, reserves for an order, and sends it as calls or as a batch."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from acquire.core import units
from acquire.core.currency import check_dollars
from acquire.core.errors import InputError
from acquire.sources import web
from acquire.sources.base import Delivery, Group, Malformed, NotCharged, Order, Source, Unanswered
from acquire.sources.labelling import once_each
from acquire.sources.openai.batch_orders import BatchOrders, Ticket
from acquire.sources.openai.batches import SEARCHED_SECONDS
from acquire.sources.openai.calls import Calls, call_for, still_alone
from acquire.sources.openai.endpoint import Endpoint
from acquire.sources.openai.forms import Form
from acquire.sources.openai.media import TILE, Media
from acquire.sources.openai.prompts import Prompt
from acquire.sources.openai.replies import Completion, Rejection
from acquire.sources.openai.tokens import TokenPrices
from acquire.sources.splitting import Rows, Splitter

RECORDS_PER_CALL = 20  # or one with its file: models mix up images, and some servers take only one
CALLS_PER_BATCH = 1000
CALLS_PER_BATCH_WITH_LOGPROBS = 200  # they make each reply a hundred times as long
HOSTED_CONCURRENCY, LOCAL_CONCURRENCY = 8, 4  # a local server queues its calls, and the last must not time out
_OURS = {"model", "messages", "max_tokens", "max_completion_tokens", "n", "best_of", "stream", "tools"}


class OpenAI(Source):
    def __init__(
        self,
        model: str,
        prompt: str = "",
        input_price: str | None = None,
        output_price: str | None = None,
        cached_input_price: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        labels: list[str | bool | int] | None = None,
        columns: list[str] | None = None,
        batch: int | None = None,
        tokens_per_record: int = 200,
        params: dict[str, Any] | None = None,
        timeout: float = 300,
        cache_write_price: str | None = None,
        reasoning_tokens: int = 0,
        schema: dict[str, Any] | None = None,
        send_schema: bool = True,
        headers: dict[str, str] | None = None,
        batch_api: bool = False,
        batch_discount: float = 0.5,
        free_statuses: list[int] | None = None,
        billed_statuses: list[int] | None = None,
        logprobs: bool | None = None,
        image_size: int = TILE,
        price: Any = None,
    ) -> None:
        if (batch is not None and batch < 1) or tokens_per_record < 1 or reasoning_tokens < 0:
            raise InputError("batch and tokens_per_record must be at least 1, and reasoning_tokens at least 0.")
        if not 0 <= batch_discount < 1:
            raise InputError(f"batch_discount = {batch_discount} must be the share taken off, such as 0.5.")
        if reserved := sorted(_OURS.intersection(params or ())):
            raise InputError(
                f"params cannot hold {reserved[0]}: the cost of a call could pass what is reserved for it."
            )
        self.endpoint = Endpoint(base_url, api_key, headers or {}, timeout)
        self.prompt = Prompt(prompt, labels, columns, schema, Media(image_size))
        self.flat_price = Decimal(0) if input_price and output_price else self._flat(price, input_price or output_price)
        # OpenAI's newer models refuse the old name, and some other servers would ignore the new one.
        limit = "max_completion_tokens" if self.endpoint.is_openai else "max_tokens"
        self.calls = Calls(
            model=model,
            prompt=self.prompt,
            endpoint=self.endpoint,
            billing=web.Billing(free_statuses or (), billed_statuses or ()),
            prices=TokenPrices(input_price or "0", output_price or "0", cached_input_price, cache_write_price),
            params=params or {},
            form=Form(send_schema, not batch_api if logprobs is None else logprobs, limit),
            tokens_per_record=tokens_per_record,
            reasoning_tokens=reasoning_tokens,
        )
        self.token_prices = input_price, output_price, cached_input_price, cache_write_price
        self.batch, self.batches = batch, BatchOrders(self.calls, batch_discount)
        self.slow = self.idempotent = batch_api
        self.key_lifetime = SEARCHED_SECONDS - 24 * 3600
        if batch_api:
            self.concurrency = 1  # batches share the account's queue
        else:
            self.concurrency = LOCAL_CONCURRENCY if self.endpoint.is_local else HOSTED_CONCURRENCY
        self.has_labelled = False
        self._size_orders()

    def open(self) -> None:
        for price in filter(None, self.token_prices):
            check_dollars(price, self.context.currency)
        self.prompt.take(self.context)
        if not (self.prompt.text or self.prompt.classes.names):
            raise InputError("prompt is missing. A labeller needs none if [data] lists the classes.")
        self._size_orders()
        self.endpoint.open()

    def close(self) -> None:
        self.endpoint.close()

    def listing(self) -> str:
        prompt = self.prompt
        task = {"prompt": prompt.text, "labels": prompt.labels, "columns": prompt.columns, "schema": prompt.schema}
        return web.listing(self.endpoint.url, {"model": self.calls.model} | task)

    def can_target(self, group: Group) -> bool:
        return True

    def check_records(self, records: Rows) -> None:
        self.prompt.check_records(records)

    def most_in(self, order: Order) -> int:
        return sum(call.count for call in self.batches.fitting(order)) if self.slow else order.count

    def worst_case(self, order: Order) -> Decimal:
        if self.slow:
            return sum(map(self.calls.most, self.batches.split(order)), Decimal(0)) * self.batches.share
        return self.calls.most(order)

    def likely_cost(self, order: Order) -> Decimal:
        if self.slow:
            return sum(map(self.calls.likely, self.batches.split(order)), Decimal(0)) * self.batches.share
        return self.calls.likely(order)

    def fetch(self, order: Order) -> Delivery:
        sendable, errors = self._sendable(order)
        if sendable.records is None:
            completion = self.calls.complete(order)
            return self._delivery(completion.rows, [(order, completion)], completion.note)
        return self._label(sendable, errors, reserved=self.calls.most(order))

    def submit(self, order: Order) -> Ticket:
        return self.batches.submit(*self._sendable(order))

    def poll(self, order: Order, ticket: Ticket) -> Delivery:
        return self._beyond_flat_price(self.batches.poll(order, ticket))

    def cancel(self, order: Order, ticket: Ticket) -> None:
        self.batches.cancel(ticket)

    def _flat(self, price: Any, token_price: str | None) -> Decimal:
        """The campaign's `price` may stand in for the prices of tokens. With a key, someone is billed, so not as 0."""
        amount = None if price is None or token_price else units.parse_price(str(price), per=None).amount
        if amount is None or (not amount and self.endpoint.has_key):
            raise InputError(
                'Give both input_price and output_price, such as "$0.40 per Mtok", or what one answer costs as price.'
            )
        return amount

    def _size_orders(self) -> None:
        self.calls.batch = self.batch or (1 if self.prompt.media.column else RECORDS_PER_CALL)
        most_calls = CALLS_PER_BATCH_WITH_LOGPROBS if self.calls.form.logprobs else CALLS_PER_BATCH
        self.max_order = self.calls.batch * most_calls if self.slow else self.calls.batch

    def _sendable(self, order: Order) -> tuple[Order, Rows]:
        """The order without the records whose files cannot be read, and an error for each of those."""
        if order.records is None:
            if self.context.media or not self.prompt.text:
                raise NotCharged("To write records the model needs a prompt, and it cannot write media.", lasting=True)
            return order, []
        try:
            self.prompt.media.check(order.records)
        except InputError as error:
            raise NotCharged(str(error), lasting=True) from None
        records, errors = [], []
        for record in once_each(order.records):
            if fault := self.prompt.media.fault_in(record):
                errors.append({"_record": record["_record"], "error": fault})
            else:
                records.append(record)
        return call_for(order, records), errors

    def _label(self, order: Order, errors: Rows, reserved: Decimal) -> Delivery:
        """One call or, if that is rejected, as many smaller ones as what is reserved pays for."""
        splitter = Splitter(self.calls.parts(order.records or [], order.cursor), self.has_labelled)
        suspects: Rows = []
        done: list[tuple[Order, Completion]] = []
        for part in splitter:
            call = call_for(order, part)
            if done and self._cost(done) + self.calls.most(call) > reserved:
                if any(earlier.rejection for _, earlier in done):
                    suspects += part
                continue
            try:
                completion = self.calls.complete(call)
            except (NotCharged, Unanswered, Malformed) as error:
                if not any(earlier.billed for _, earlier in done):
                    raise
                done.append((call, Completion(billed=not isinstance(error, NotCharged))))
                splitter.note = str(error)
                break
            done.append((call, completion))
            # A model that has never given a label is not likely to be stopped by one record.
            is_hopeless = completion.rejection is Rejection.UNUSABLE and not self.has_labelled
            if completion.rejection and not completion.rows and not is_hopeless:
                splitter.reject(part, completion.note, completion.rejection is Rejection.CONTENT)
                continue
            splitter.note = completion.note or splitter.note
            if completion.has_labels:
                splitter.accept(completion.rows)
                self.has_labelled = True
            else:
                splitter.doubt(completion.rows)
        rows = splitter.rows() + errors
        delivery = self._delivery(rows, done, splitter.note)
        return replace(delivery, cursor={"alone": still_alone(order.cursor, suspects, rows)})

    def _delivery(self, rows: Rows, done: Sequence[tuple[Order, Completion]], note: str) -> Delivery:
        if not rows and not any(completion.billed for _, completion in done):
            raise NotCharged(note, lasting=True)
        raw = b"\n".join(completion.raw for _, completion in done)
        return self._beyond_flat_price(Delivery(rows, cost=self._cost(done), raw=raw, note=note))

    def _cost(self, done: Sequence[tuple[Order, Completion]]) -> Decimal:
        return sum((self.calls.cost(call, completion) for call, completion in done), Decimal(0))

    def _beyond_flat_price(self, delivery: Delivery) -> Delivery:
        """The engine books `price` itself, so of what the server says it charged, only the rest is metered."""
        if not (self.flat_price and delivery.cost):
            return delivery
        paid_for = sum("error" not in row for row in delivery.records)
        return replace(delivery, cost=max(delivery.cost - self.flat_price * paid_for, Decimal(0)))
