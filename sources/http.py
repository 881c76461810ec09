"""A JSON API that the campaign file describes."""

import json
from typing import Any, Literal

import httpx

from acquire.core.errors import InputError
from acquire.core.values import find_column
from acquire.sources import web
from acquire.sources.base import Delivery, Group, Malformed, NotCharged, Order, SoldOut, Source
from acquire.sources.spelling import Spelling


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
    ) -> None:
        self.url, self.method, self.headers, self.timeout = web.check_url(url), method, headers or {}, timeout
        self.params, self.body, self.records, self.target = params or {}, body or {}, records, target or {}
        self.paging, self.paging_param, self.count_param = paging, paging_param or paging, count_param
        self.page_size, self.first_page, self.next_cursor = page_size, first_page, next_cursor
        self.idempotency_header, self.key_lifetime = idempotency_header, key_lifetime
        self.idempotent, self.max_order = bool(idempotency_header), page_size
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

    def open(self) -> None:
        self.client = web.connect(self.headers, self.timeout)

    def close(self) -> None:
        if self.client:
            self.client.close()

    def can_target(self, group: Group) -> bool:
        return bool(group.values) and not group.where and all(find_column(self.target, name) for name in group.values)

    def fetch(self, order: Order) -> Delivery:
        if order.records is not None:
            return self._label(order, order.records)
        if order.cursor == {"next": None}:
            raise SoldOut
        count = self._count(order)
        try:
            response = self._send(order, self.method, *self._request(order, count))
        except web.Refused as refusal:
            if refusal.status == 404 and (order.cursor or order.group):  # at the start, it is a wrong address
                raise SoldOut from None
            raise
        reply = web.parse(response) if response.status_code != 204 else []
        rows = self._rows(reply, response)
        if not all(isinstance(row, dict) for row in rows):
            raise Malformed("some records are not JSON objects", response.content)
        if self.paging == "cursor":
            is_link = self.next_cursor == "Link"
            cursor = response.links.get("next", {}).get("url") if is_link else _at(reply, str(self.next_cursor))
            ended = cursor is None or cursor is False or cursor == ""
            return Delivery(rows, {"next": None if ended else cursor}, sold_out=ended, raw=response.content)
        # Later pages lie on the vendor's grid, so a short one must not shift it.
        passed = count if self.paging == "page" and order.cursor and rows else len(rows)
        return Delivery(rows, (order.cursor or 0) + passed, raw=response.content)

    def _count(self, order: Order) -> int:
        """How many records to ask for. It is never more than were ordered."""
        count = min(order.count, self.page_size)
        if not self.count_param and count < self.page_size:
            raise NotCharged(
                f"a page is {self.page_size} records, but {count} were ordered. Set min_order to page_size."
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
        url = self.url.join(link)
        if (url.scheme, url.host, url.port) != (self.url.scheme, self.url.host, self.url.port):
            raise NotCharged(f"the next page is at {url.scheme}://{url.netloc.decode()}, which must not get your keys")
        return url.copy_with(params=self.url.params.merge(self.params).merge(url.params))

    def _send(self, order: Order, method: str, url: httpx.URL, fields: dict[str, Any]) -> httpx.Response:
        assert self.client, "call open() first"
        headers = {self.idempotency_header: order.key} if self.idempotency_header else {}
        if method == "GET":
            return web.call(self.client, method, url.copy_merge_params(fields), headers=headers)
        return web.call(self.client, method, url, self.body | fields, headers=headers)

    def _rows(self, reply: Any, response: httpx.Response) -> list[Any]:
        rows = _at(reply, self.records) if self.records else reply
        if not self.records and isinstance(reply, dict):
            lists = {name: value for name, value in reply.items() if isinstance(value, list) and name != "errors"}
            full = [value for value in lists.values() if value] or list(lists.values())[:1]
            rows = full[0] if len(full) == 1 else None
        if not isinstance(rows, list):
            keys = f" Its keys are {json.dumps(list(reply)[:20])}." if isinstance(reply, dict) else ""
            where = f'at "{self.records}"' if self.records else "that is surely the records"
            raise Malformed(f'the reply has no list {where}.{keys} Set records, as in "data.items".', response.content)
        return rows

    def _label(self, order: Order, records: list[dict[str, Any]]) -> Delivery:
        response = self._send(order, "POST", self.url.copy_merge_params(self.params), {"records": records})
        rows = [row if isinstance(row, dict) else {"label": row} for row in self._rows(web.parse(response), response)]
        if len(rows) == len(records) and not any("_record" in row for row in rows):
            rows = [row | {"_record": record["_record"]} for row, record in zip(rows, records, strict=True)]
        if not all("_record" in row and "label" in row for row in rows):
            raise Malformed(
                'the labels need "label", and "_record" unless there is one for each record', response.content
            )
        return Delivery(rows, raw=response.content)


def _at(reply: Any, path: str) -> Any:
    """The value at a path such as "meta.next" or "data.-1.id", if there is one."""
    for step in path.split("."):
        try:
            reply = reply[int(step) if isinstance(reply, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return reply
