"""What the connectors that speak HTTP share: above all, which failures surely cost nothing."""

import json
import math
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from acquire.core.errors import AcquireError, InputError
from acquire.sources.base import Malformed, NotCharged

MAX_REPLY_BYTES = 256 << 20
# Turned away before any work. Not here: 408 and 5xx, which may follow the work, and 409, which may mean "done before".
REFUSALS = frozenset({301, 307, 308, 400, 401, 402, 403, 404, 405, 406, 410, 411, 413, 414, 415, 422, 429, 431})
UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class Refused(NotCharged):
    def __init__(self, message: str, status: int, retry_after: float | None) -> None:
        super().__init__(message, retry_after)
        self.status = status


def check_url(url: str, key: str = "url") -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError(f'{key} = "{url}" must be an address that starts with https:// or http://.')
    return parsed


def connect(headers: Mapping[str, str], timeout: float) -> httpx.Client:
    for name, value in headers.items():
        if not (name + value).isascii() or not (name + value.strip()).isprintable():
            raise InputError(f'The header "{name}" holds a line break or a character that HTTP does not allow.')
    if not timeout > 0:
        raise InputError(f"timeout = {timeout} must be a number of seconds above zero.")
    # A kept connection that the server has just dropped fails after sending, which would leave an order in doubt.
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(
        headers={name: value.strip() for name, value in headers.items()}, timeout=timeout, limits=limits
    )


def call(client: httpx.Client, method: str, url: httpx.URL | str, body: Any = None, **extra: Any) -> httpx.Response:
    """One request, never repeated or redirected. The timeout is for the whole reply."""
    request = client.build_request(method, url, json=None if body is None else jsonable(body), **extra)
    deadline = time.monotonic() + (client.timeout.read or math.inf)
    try:
        response = client.send(request, stream=True)
    except UNSENT as error:
        raise NotCharged(f"{request.url.host} cannot be reached: {error}") from error
    content = bytearray()
    try:
        for block in response.iter_bytes():
            content += block
            if len(content) > MAX_REPLY_BYTES:
                raise Malformed(f"the reply passed the limit of {MAX_REPLY_BYTES >> 20} MB", bytes(content))
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("the reply took too long")
    finally:
        response.close()
    check_status(response.status_code, response.headers, bytes(content))
    links = {"link": response.headers["link"]} if "link" in response.headers else {}
    return httpx.Response(response.status_code, headers=links, content=bytes(content), request=request)


def check_status(status: int, headers: Mapping[str, str], content: bytes) -> None:
    if 200 <= status < 300:
        return
    # Whole or not at all: a secret that was echoed and then cut in two could not be found and removed.
    said = content.decode(errors="replace").strip() if len(content) <= 2000 else f"a reply of {len(content):,} bytes"
    message = f"HTTP {status}: {headers.get('location') or said}"
    if status in REFUSALS:
        raise Refused(message, status, retry_after(headers.get("retry-after")))
    raise AcquireError(message)


def retry_after(header: str | None) -> float | None:
    """The seconds to wait, from a number of seconds or a date."""
    try:
        seconds = float(header or "")
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header or "").timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def parse(response: httpx.Response) -> Any:
    try:
        return json.loads(response.content)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"the reply is not JSON: {error}", response.content) from None


def jsonable(value: Any) -> Any:
    """With null for NaN, and text for dates and decimals."""
    return json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
