"""The Batch API: a file of calls that is answered within a day, at a lower price."""

import json
import time
from typing import Any

import httpx

from acquire.sources import web
from acquire.sources.base import Malformed, NotCharged, Unanswered
from acquire.sources.openai.endpoint import Endpoint

SEARCHED_SECONDS = 8 * 24 * 3600  # how far back the account's batches are searched for an order's key
ORDER = "acquire_order"  # in a batch's metadata
ENDED = ("completed", "failed", "expired", "cancelled")


class Batches:
    def __init__(self, endpoint: Endpoint, billing: web.Billing) -> None:
        self.endpoint, self.billing = endpoint, billing
        self.path = "/chat/completions" if endpoint.is_azure else "/v1/chat/completions"

    def line(self, place: int, body: dict[str, Any]) -> bytes:
        """One call, as the batch's file holds it."""
        call = {"custom_id": str(place), "method": "POST", "url": self.path, "body": web.jsonable(body)}
        return json.dumps(call, ensure_ascii=False).encode() + b"\n"

    def start(self, key: str, lines: list[bytes]) -> str:
        """The id of the order's batch, which is made only if the account has none."""
        upload = {"file": (f"{key}.jsonl", b"".join(lines))}
        try:
            if found := self._find(key):
                return found
            file = web.parse(self._call("POST", "files", data={"purpose": "batch"}, files=upload))["id"]
        except (Unanswered, Malformed) as error:  # nothing is billed until the batch is made
            raise NotCharged(str(error), getattr(error, "retry_after", None)) from None
        batch = {"input_file_id": file, "endpoint": self.path, "completion_window": "24h", "metadata": {ORDER: key}}
        return web.parse(self._call("POST", "batches", batch))["id"]

    def state(self, batch_id: str) -> dict[str, Any]:
        return web.parse(self._call("GET", f"batches/{batch_id}"))

    def results(self, batch: dict[str, Any]) -> dict[int, dict[str, Any]] | None:
        """Each call's outcome, by its place among the lines. None if the vendor has deleted the answers."""
        answers, errors = (self._content(batch.get(name)) for name in ("output_file_id", "error_file_id"))
        if answers is None:
            return None
        lines = filter(bytes.strip, [*answers.splitlines(), *(errors or b"").splitlines()])
        return {int(result["custom_id"]): result for result in map(json.loads, lines)}

    def cancel(self, batch_id: str) -> None:
        if self.state(batch_id)["status"] in ("validating", "in_progress"):
            self._call("POST", f"batches/{batch_id}/cancel")

    def _content(self, file: str | None) -> bytes | None:
        """None for a file that is gone."""
        if not file:
            return b""
        response = self.endpoint.send("GET", f"files/{file}/content")
        if response.status_code in (404, 410):
            return None
        if not response.is_success:
            raise self.billing.error(web.failure(response))
        return response.content

    def _find(self, key: str) -> str | None:
        query: dict[str, Any] = {"limit": 100}
        while True:
            page = web.parse(self._call("GET", "batches", query=query))
            batches = page["data"] or []  # newest first
            for batch in batches:
                if web.at(batch, f"metadata.{ORDER}") == key:
                    return batch["id"]
            if not (batches and page.get("has_more")) or batches[-1]["created_at"] < time.time() - SEARCHED_SECONDS:
                return None
            query["after"] = batches[-1]["id"]

    def _call(self, method: str, path: str, body: Any = None, **extra: Any) -> httpx.Response:
        response = self.endpoint.send(method, path, body, **extra)
        if not response.is_success:
            raise self.billing.error(web.failure(response))
        return response
