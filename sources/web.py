"""What the connectors that speak HTTP share: above all, which failures surely cost nothing."""

import json
import math
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from acquire.core.errors import InputError
from acquire.sources.base import Malformed, NotCharged, Unanswered

MAX_REPLY_BYTES = 256 << 20
LONGEST_MESSAGE = 2000
# Turned away before any work. Not here: 408 and 5xx, which may follow the work, and 409, which may mean "done before".
REDIRECTS = frozenset({301, 302, 307, 308})
REFUSALS = REDIRECTS | {400, 401, 402, 403, 404, 405, 406, 410, 411, 413, 414, 415, 422, 425, 429, 431}
BAD_CONTENT = frozenset({400, 413, 422})  # one record of a request may be the cause
UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_SLOW_DOWN = re.compile(r"rate.?limit|slow down|too many requests", re.IGNORECASE)  # GitHub and Google say so in a 403
_SECRET_FIELD = re.compile(r"(^|[_-])(api_?key|key|token|secret|password|signature)$", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    """A reply that is an error, by its status or by its body."""

    status: int
    message: str
    retry_after: float | None = None


@dataclass(frozen=True)
class Billing:
    """The statuses that a vendor charges for, where it differs from the usual."""

    free: Collection[int] = ()
    billed: Collection[int] = ()
    is_a_setting: bool = True

    def __post_init__(self) -> None:
        for status in (*self.free, *self.billed):
            if not 200 <= status < 600:
                raise InputError(f"free_statuses and billed_statuses list HTTP statuses, such as 503, not {status}.")
            if status in self.free and status in self.billed:
                raise InputError(f"{status} is in both free_statuses and billed_statuses. Take it out of one.")

    def is_free(self, status: int) -> bool:
        return status in self.free or (status in REFUSALS and status not in self.billed)

    def error(self, failure: Failure) -> NotCharged | Unanswered:
        if not self.is_free(failure.status):
            advice = f" If this costs nothing, set free_statuses = [{failure.status}]." if self.is_a_setting else ""
            return Unanswered(f"{failure.message.rstrip('.')}.{advice}", failure.retry_after)
        may_pass = failure.status not in REFUSALS or failure.status in (425, 429) or failure.retry_after is not None
        if failure.status == 403 and _SLOW_DOWN.search(failure.message):
            may_pass = True
        return NotCharged(failure.message, failure.retry_after, lasting=not may_pass)


def check_url(url: str, key: str = "url") -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError(f'{key} = "{url}" must be an address that starts with https:// or http://.')
    return parsed


def same_server(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def listing(url: httpx.URL, fields: Mapping[str, Any]) -> str:
    """An address and what is asked of it. Keys are left out, so that a new key does not make a new listing."""
    asked = {name: url.params.get_list(name) for name in url.params} | dict(fields)
    public = {name: value for name, value in asked.items() if not _SECRET_FIELD.search(name)}
    return f"{url.netloc.decode()}{url.path} {json.dumps(public, sort_keys=True, default=str)}"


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


def send(client: httpx.Client, method: str, url: httpx.URL | str, body: Any = None, **extra: Any) -> httpx.Response:
    """One request, never repeated or redirected. The timeout is for the whole reply."""
    request = client.build_request(method, url, json=None if body is None else jsonable(body), **extra)
    host, seconds = request.url.host, client.timeout.read or math.inf
    deadline, content = time.monotonic() + seconds, bytearray()
    try:
        response = client.send(request, stream=True)
        try:
            for block in response.iter_bytes():
                content += block
                if len(content) > MAX_REPLY_BYTES:
                    raise Malformed(f"the reply passed the limit of {MAX_REPLY_BYTES >> 20} MB", bytes(content))
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("too slow")
        finally:
            response.close()
    except UNSENT as error:
        raise NotCharged(f"{host} cannot be reached: {error}") from error
    except httpx.TimeoutException as error:
        raise Unanswered(f"{host} did not reply within timeout = {seconds:g} seconds") from error
    except httpx.HTTPError as error:
        raise Unanswered(f"The reply from {host} broke off: {error}") from error
    headers = [(name, value) for name, value in response.headers.raw if name.lower() != b"content-encoding"]
    return httpx.Response(response.status_code, headers=headers, content=bytes(content), request=request)


def call(client: httpx.Client, method: str, url: httpx.URL | str, body: Any = None, **extra: Any) -> httpx.Response:
    """Like `send`, but a status that is not a success raises what it means."""
    response = send(client, method, url, body, **extra)
    if not response.is_success:
        raise Billing(is_a_setting=False).error(failure(response))
    return response


def failure(response: httpx.Response) -> Failure:
    """What went wrong, in the vendor's words. An error inside a 200 takes the status that it gives itself."""
    status, reply = response.status_code, try_parse(response.content)
    if status == 200 and isinstance(reply, dict):
        error = reply["error"] if isinstance(reply.get("error"), dict) else {}
        claimed = (error.get("code"), error.get("status"), reply.get("status"), reply.get("code"))
        status = next((code for code in claimed if isinstance(code, int) and 400 <= code < 600), status)
    said = vendor_words(reply) or response.content.decode(errors="replace").strip() or response.reason_phrase
    if 300 <= status < 400 and "location" in response.headers:
        said = f"sent on to {response.headers['location']}. Check the address and the key"
    # Whole or not at all: a secret that was echoed and then cut in two could not be found and removed.
    said = said if len(said) <= LONGEST_MESSAGE else f"a reply of {len(response.content):,} bytes"
    return Failure(status, f"HTTP {status}: {said}", retry_after(response.headers.get("retry-after")))


def has_error(reply: Any) -> bool:
    if not isinstance(reply, dict):
        return False
    is_denied = reply.get("ok") is False or reply.get("success") is False or reply.get("status") in ("error", "failed")
    return is_denied or bool(reply.get("error") or reply.get("errors"))


def vendor_words(reply: Any) -> str:
    """The message in an error's JSON, with its code.

    >>> vendor_words({"error": {"message": "No credit.", "code": "insufficient_quota"}})
    'No credit. (insufficient_quota)'
    """
    if isinstance(reply, list):
        return "; ".join(filter(None, map(vendor_words, reply)))
    if not isinstance(reply, dict):
        return reply if isinstance(reply, str) else ""
    if isinstance(by_field := reply.get("validation_errors"), dict) and (said := vendor_words([*by_field.values()])):
        return said
    places = ("validation_errors", "error_description", "message", "error", "errors", "detail", "non_field_errors")
    said = next(filter(None, (vendor_words(reply.get(place)) for place in places)), "")
    return f"{said} ({reply['code']})" if said and isinstance(reply.get("code"), str) else said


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
    except (ValueError, RecursionError):
        raise Malformed(f"the reply is not JSON. {failure(response).message}", response.content) from None


def try_parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def at(reply: Any, path: str) -> Any:
    """The value at a path such as "meta.next" or "data.-1.id", if there is one."""
    for step in filter(None, path.split(".")):
        try:
            reply = reply[int(step) if isinstance(reply, list) else step]
        except (LookupError, TypeError, ValueError):
            return None
    return reply


def jsonable(value: Any) -> Any:
    """With null for NaN, and text for dates and decimals."""
    return json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
