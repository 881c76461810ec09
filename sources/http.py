"""A JSON API that the campaign file describes."""

import json
import re
from typing import Any, Literal

import httpx

from acquire.core.errors import InputError
from acquire.core.values import find_column
from acquire.sources import web
from acquire.sources.base import (
    CursorExpired,
    Delivery,
    Group,
    Malformed,
    NotCharged,
    Order,
    SoldOut,
    Source,
    StillWorking,
    Unanswered,
)
from acquire.sources.spelling import Spelling
from acquire.sources.splitting import Splitter

_UNFINISHED = ("accepted", "queued", "pending", "running", "processing", "in_progress")
_NAMES_CURSOR = re.compile(r"cursor|scroll|pag(e|ing|ination).?token|continuation|search context", re.IGNORECASE)


class Http(Source):
    def __init__(
        self,
        url: str,
        method: Literal["GET", "POST"] = "GET",
        headers: dict[str, str] | None = None,
        params: dict[str, Any] | None = None,
        body: dict[str, Any] | None = None,
        records: str | None = None,
        paging: Literal["offset", "page", "cursor", "none"] = "offset",
        paging_param: str | None = None,
        count_param: str = "limit",
        page_size: int = 100,
        first_page: int = 1,
        next_cursor: str | None = None,
        target: dict[str, str] | None = None,
        idempotency_header: str | None = None,
        key_lifetime: float = 24 * 3600,
        timeout: float = 60,
        values: dict[str, dict[str, Any]] | None = None,
        total: str = "total",
        free_statuses: list[int] | None = None,
        billed_statuses: list[int] | None = None,
        fee: Any = None,
    ) -> None:
        self.url, self.method, self.headers, self.timeout = web.check_url(url), method, headers or {}, timeout
        self.params, self.body, self.records, self.target = params or {}, body or {}, records, target or {}
        self.paging, self.paging_param, self.count_param = paging, paging_param or paging, count_param
        self.page_size, self.first_page, self.next_cursor, self.total = page_size, first_page, next_cursor, total
        self.idempotency_header, self.key_lifetime = idempotency_header, key_lifetime
        self.idempotent, self.max_order, self.fee = bool(idempotency_header), page_size, fee
        self.cursor_is_offset = paging == "offset"
        self.billing = web.Billing(free_statuses or (), billed_statuses or ())
        if page_size < 1:
            raise InputError(f"page_size = {page_size} must be at least 1.")
        if body and method != "POST":
            raise InputError('body needs method = "POST".')
        if (paging == "cursor") != bool(next_cursor):
            raise InputError(
                'paging = "cursor" and next_cursor, its place in the reply, such as "meta.next", go together.'
            )
        self.spelling = Spelling(None, values)
        self.client: httpx.Client | None = None
        self.fresh_cursors: dict[Group | None, Any] = {}  # the last that the vendor gave in this run
        self.has_labelled = False

    def open(self) -> None:
        self.client = web.connect(self.headers, self.timeout)

    def close(self) -> None:
        if self.client:
            self.client.close()

    def listing(self) -> str:
        url = self.url.copy_merge_params(self.params)
        return web.listing(url, self.body) + (" by cursor" if self.paging == "cursor" else "")

    def can_target(self, group: Group) -> bool:
        return bool(group.values) and not group.where and all(find_column(self.target, name) for name in group.values)

    def fetch(self, order: Order) -> Delivery:
        if order.records is not None:
            return self._label(order.key, order.records)
        if isinstance(order.cursor, dict) and order.cursor["next"] is None:
            raise SoldOut
        response = self._send(order.key, self.method, *self._request(order, self._count(order)))
        if response.is_client_error and self.billing.is_free(response.status_code):
            self._check_cursor(order, web.failure(response))
        self._check_status(response)
        return self._page(order, response)

    def poll(self, order: Order, ticket: str) -> Delivery:
        """Collect an order that was answered with a 202, from the address that came with it."""
        assert self.client, "call open() first"
        response = web.send(self.client, "GET", self._follow(ticket))
        if response.status_code == 303 and "location" in response.headers:
            response = web.send(self.client, "GET", self._follow(response.headers["location"]))
        if not response.is_success:
            raise self.billing.error(web.failure(response))
        reply = web.try_parse(response.content)
        status = str(web.at(reply, "status")).lower()
        if response.status_code == 202 or status in _UNFINISHED:
            return Delivery([], done=False)
        if status in ("failed", "cancelled", "canceled"):
            return Delivery([], order.cursor, raw=response.content, note=web.vendor_words(reply) or f"the job {status}")
        if order.records is None:
            return self._page(order, response)
        return Delivery(self._labels(order.records, response), raw=response.content)

    def _count(self, order: Order) -> int:
        """How many records to ask for. It is never more than were ordered."""
        count = min(order.count, self.page_size)
        if not self.count_param and count < self.page_size:
            raise NotCharged(
                f"a page is {self.page_size} records, but {count} were ordered. Set min_order to page_size.",
                lasting=True,
            )
        if self.paging == "page" and self.count_param:  # a page must start just where the last one ended
            return next(size for size in range(count, 0, -1) if (order.cursor or 0) % size == 0)
        return count

    def _request(self, order: Order, count: int) -> tuple[httpx.URL, dict[str, Any]]:
        fields: dict[str, Any] = {self.count_param: count} if self.count_param else {}
        for name, value in order.group.values.items() if order.group else ():
            fields[self.target[str(find_column(self.target, name))]] = self.spelling.their_value(name, value)
        if self.paging == "offset":
            fields[self.paging_param] = order.cursor or 0
        elif self.paging == "page":
            fields[self.paging_param] = self.first_page + -(-(order.cursor or 0) // count)
        elif self.paging == "cursor" and isinstance(order.cursor, dict):
            cursor = order.cursor["next"]
            if self.next_cursor == "Link" or str(cursor).startswith(("http://", "https://", f"{self.url.path}?", "?")):
                return self._follow(cursor), fields
            fields[self.paging_param] = cursor
        return self.url.copy_merge_params(self.params), fields

    def _follow(self, link: str) -> httpx.URL:
        if not web.same_server(url := self.url.join(link), self.url):
            server = f"{url.scheme}://{url.netloc.decode()}"
            raise NotCharged(f"the vendor points to {server}, which must not get your keys", lasting=True)
        return url.copy_with(params=self.url.params.merge(self.params).merge(url.params))

    def _send(self, key: str, method: str, url: httpx.URL, fields: dict[str, Any]) -> httpx.Response:
        assert self.client, "call open() first"
        headers = {self.idempotency_header: key} if self.idempotency_header else {}
        if method == "GET":
            return web.send(self.client, method, url.copy_merge_params(fields), headers=headers)
        return web.send(self.client, method, url, self.body | fields, headers=headers)

    def _check_cursor(self, order: Order, failure: web.Failure) -> None:
        """Tell the end of the records from an expired cursor. Starting anew pays again, so it needs evidence."""
        if isinstance(order.cursor, dict) and failure.status in (400, 404, 410, 422):
            is_old = order.cursor != self.fresh_cursors.get(order.group)
            is_named = bool(_NAMES_CURSOR.search(failure.message))
            if (
                failure.status == 410
                or (is_named and "expir" in failure.message.lower())
                or (is_old and (order.cursor.get("more") if failure.status == 404 else is_named))
            ):
                raise CursorExpired(failure.message)
        if failure.status == 404 and (order.cursor or order.group):  # at the start, it is a wrong address
            raise SoldOut

    def _check_status(self, response: httpx.Response, may_poll: bool = True) -> None:
        status = response.status_code
        if response.is_success and status != 202:
            return
        failure = web.failure(response)
        if status == 303 and response.request.method == "GET" and status not in self.billing.billed:
            raise NotCharged(failure.message, lasting=True)
        if status not in self.billing.free and (status in (202, 303) or (status == 409 and self.idempotent)):
            ticket = response.headers.get("location") if may_poll and status != 409 else None
            is_theirs = ticket and web.same_server(self.url.join(ticket), self.url)
            raise StillWorking(failure.message, failure.retry_after, ticket=ticket if is_theirs else None)
        raise self.billing.error(failure)

    def _page(self, order: Order, response: httpx.Response) -> Delivery:
        reply, listed = self._read(response)
        rows = [row for row in listed if isinstance(row, dict)]
        if listed and not rows:
            raise Malformed("the records are not JSON objects", response.content)
        note = web.vendor_words(reply) if web.has_error(reply) else ""
        if len(rows) < len(listed):
            note = f"{len(listed) - len(rows)} of the records are not JSON objects. {note}".strip()
        count, total = self._count(order), web.at(reply, self.total)
        if self.paging != "cursor":
            # Later pages lie on the vendor's grid, so a short one must not shift it.
            passed = count if self.paging == "page" and order.cursor and rows else len(listed)
            return Delivery(rows, (order.cursor or 0) + passed, raw=response.content, note=note)
        is_link = self.next_cursor == "Link"
        token = response.links.get("next", {}).get("url") if is_link else web.at(reply, str(self.next_cursor))
        ended = token is None or token is False or token == ""
        seen = (web.at(order.cursor, "seen") or 0) + len(listed)
        more = seen < total if isinstance(total, int) else len(listed) >= count
        self.fresh_cursors[order.group] = cursor = {"next": None if ended else token, "seen": seen, "more": more}
        return Delivery(rows, cursor, sold_out=ended, raw=response.content, note=note)

    def _read(self, response: httpx.Response) -> tuple[Any, list[Any]]:
        """The reply, and its list of records."""
        if response.status_code == 204:
            return None, []
        reply = web.parse(response)
        rows = _records_at(reply, self.records) if self.records else _only_list(reply)
        if not rows and web.has_error(reply):
            failure = web.failure(response)
            error = self.billing.error(failure)
            is_unexplained = isinstance(error, Unanswered) and failure.retry_after is None
            raise Malformed(failure.message, response.content) if is_unexplained else error
        if rows is None:
            keys = f" Its keys are {json.dumps(list(reply)[:20])}." if isinstance(reply, dict) else ""
            where = f'at "{self.records}"' if self.records else "that is surely the records"
            advice = web.vendor_words(reply) or 'Set records, as in "data.items".'
            raise Malformed(f"the reply has no list {where}.{keys} {advice}", response.content)
        return reply, rows

    def _label(self, key: str, records: list[dict[str, Any]]) -> Delivery:
        """A refused call is free, so its records are tried in parts. Each label is still paid for once."""
        splitter, replies = Splitter([records], self.has_labelled), []
        for part in splitter:
            part_key = key if part is records else f"{key}-{part[0]['_record']}-{len(part)}"
            try:
                response = self._send(part_key, "POST", self.url.copy_merge_params(self.params), {"records": part})
                if response.status_code in web.BAD_CONTENT and self.billing.is_free(response.status_code):
                    splitter.reject(part, web.failure(response).message)
                    continue
                self._check_status(response, may_poll=part is records)
                splitter.accept(self._labels(part, response))
            except NotCharged:
                if not splitter.accepted:
                    raise
                break
            replies.append(response.content)
            self.has_labelled = True
            if self.fee:  # an order has one fee
                break
        if not splitter.accepted and not splitter.rows():
            raise NotCharged(splitter.note, lasting=True)
        return Delivery(splitter.rows(), raw=b"\n".join(replies), note=splitter.note)

    def _labels(self, records: list[dict[str, Any]], response: httpx.Response) -> list[dict[str, Any]]:
        rows = [row if isinstance(row, dict) else {"label": row} for row in self._read(response)[1]]
        if len(rows) == len(records) and not any("_record" in row for row in rows):
            rows = [row | {"_record": record["_record"]} for row, record in zip(rows, records, strict=True)]
        usable = [row for row in rows if "_record" in row and ("label" in row or "error" in row)]
        if rows and not usable:
            raise Malformed(
                'the labels need "label", and "_record" unless there is one for each record', response.content
            )
        return [
            row
            if row.get("label") is not None
            else {"_record": row["_record"], "error": web.vendor_words(row) or "the vendor gave no label"}
            for row in usable
        ]


def _records_at(reply: Any, path: str) -> list[Any] | None:
    """With "rows.*.row", each record is the field `row`, and keeps the plain values beside it, such as its number.

    >>> _records_at({"rows": [{"n": 7, "row": {"x": 1}, "notes": []}]}, "rows.*.row")
    [{'n': 7, 'x': 1}]
    """
    outer, _, inner = path.partition("*.")
    if not isinstance(rows := web.at(reply, outer), list):
        return None
    if not inner:
        return rows
    return [
        {name: value for name, value in row.items() if not isinstance(value, dict | list)} | record
        if isinstance(record := web.at(row, inner), dict) and isinstance(row, dict)
        else record
        for row in rows
    ]


def _only_list(reply: Any) -> list[Any] | None:
    if not isinstance(reply, dict):
        return reply if isinstance(reply, list) else None
    lists = [value for name, value in reply.items() if isinstance(value, list) and name not in ("errors", "warnings")]
    full = [value for value in lists if value] or lists[:1]
    return full[0] if len(full) == 1 else None
