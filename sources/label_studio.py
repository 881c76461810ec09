"""Sends records to a Label Studio project, and collects their labels as people finish them."""

import json
from collections import Counter
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from acquire.core.errors import AcquireError, InputError, suggest
from acquire.sources import web
from acquire.sources.base import Delivery, NotCharged, Order, Source

ORDER, RECORD = "acquire_order", "acquire_record"  # kept in each task's data
PAGE_SIZE = 500
_ANSWERS = ("choices", "number", "rating", "text", "taxonomy", "datetime")


class LabelStudio(Source):
    slow = idempotent = True  # the server has no idempotency keys, but its tasks can be searched for an order's
    key_lifetime = None
    max_order = 5000

    def __init__(
        self,
        url: str,
        api_key: str,
        project: int,
        control: str | None = None,
        media_url: str | None = None,
        timeout: float = 300,
    ) -> None:
        self.url, self.api_key, self.project = str(web.check_url(url)).rstrip("/"), api_key.strip(), project
        self.control, self.media_url, self.timeout = control, media_url, timeout
        self.client: httpx.Client | None = None

    def open(self) -> None:
        self.client = web.connect({"Authorization": f"Token {self.api_key}"}, self.timeout)
        try:
            self._sign_in()
            controls = self._call("GET", f"projects/{self.project}/").get("parsed_label_config") or {}
        except (NotCharged, AcquireError, httpx.HTTPError) as error:
            raise InputError(
                f"Project {self.project} cannot be opened. Check url, api_key and project. {error}"
            ) from None
        if not controls:
            raise InputError(f"Project {self.project} has no labelling interface. Set one up in its settings.")
        if self.control is None and len(controls) == 1:
            self.control = next(iter(controls))
        if self.control not in controls:
            near = suggest(self.control, controls) if self.control else ""
            raise InputError(f"Set control to the one that holds the label: {', '.join(controls)}.{near}")

    def close(self) -> None:
        if self.client:
            self.client.close()

    def submit(self, order: Order) -> dict[str, Any]:
        if order.records is None:
            raise NotCharged("Label Studio sells labels, not records. Make it the `labeller` of an unlabelled source.")
        self._sign_in()
        there = {task["data"][RECORD] for task in self._tasks(order)}
        missing = [{"data": self._data(order, record)} for record in order.records if record["_record"] not in there]
        try:
            reply = self._call("POST", f"projects/{self.project}/import", missing) if missing else {}
        except NotCharged as refusal:
            if there:  # the tasks of an earlier try may yet be worked on
                raise AcquireError(str(refusal)) from None
            raise
        return {"project": self.project, "import": reply.get("import")}

    def poll(self, order: Order, ticket: dict[str, Any]) -> Delivery:
        self._sign_in()
        if ticket["project"] != self.project:
            raise InputError(f"An order is open in project {ticket['project']}. Set project back until it is done.")
        # Editions that import in the background show the tasks late, and until then a missing one is not deleted.
        importing = ticket["import"] and self._call("GET", f"projects/{self.project}/imports/{ticket['import']}/")
        done = not importing or importing["status"] in ("completed", "failed")
        labels: dict[int, dict[str, Any]] = {}
        waiting = set()
        for task in self._tasks(order):
            annotations = [annotation for annotation in task["annotations"] if not annotation["was_cancelled"]]
            if not task["is_labeled"] and len(annotations) < max(task.get("overlap") or 1, 1):
                waiting.add(task["data"][RECORD])
            elif label := self._agreed(annotations):
                labels.setdefault(task["data"][RECORD], label)
        rows = [{"_record": record, **label} for record, label in labels.items()]
        return Delivery(rows, done=done and not waiting - labels.keys())

    def _sign_in(self) -> None:
        """A personal access token, unlike a legacy one, must be traded for a token that lasts a few minutes."""
        assert self.client, "call open() first"
        if self.api_key.count(".") == 2:
            self.client.headers.pop("Authorization", None)
            access = self._call("POST", "token/refresh/", {"refresh": self.api_key})["access"]
            self.client.headers["Authorization"] = f"Bearer {access}"

    def _call(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        assert self.client, "call open() first"
        return web.parse(web.call(self.client, method, f"{self.url}/api/{path}", body, params=params))

    def _tasks(self, order: Order) -> list[dict[str, Any]]:
        same_order = {"filter": f"filter:tasks:data.{ORDER}", "operator": "equal", "type": "String", "value": order.key}
        query = json.dumps({"filters": {"conjunction": "and", "items": [same_order]}, "ordering": ["tasks:id"]})
        tasks: list[dict[str, Any]] = []
        for page in count(1):
            # Paging past the end is a 404, as is a deleted project, so stop by the total.
            reply = self._call(
                "GET", "tasks/", project=self.project, query=query, fields="all", page=page, page_size=PAGE_SIZE
            )
            tasks += reply["tasks"]
            if page == 1:
                total = reply["total"]
            elif reply["total"] != total:
                raise AcquireError("Tasks were added or deleted while they were being listed.")
            if len(tasks) >= total or not reply["tasks"]:
                break
        return [task for task in tasks if task["data"].get(ORDER) == order.key]

    def _data(self, order: Order, record: dict[str, Any]) -> dict[str, Any]:
        data = {name: value for name, value in record.items() if name != "_record"}
        if self.media_url and (path := data.get(self.context.media or "")):
            folder = self.context.folder.resolve()
            file = (folder / path).resolve()
            inside = file.relative_to(folder) if file.is_relative_to(folder) else Path(*file.parts[1:])
            data[str(self.context.media)] = self.media_url + quote(inside.as_posix())
        return data | {ORDER: order.key, RECORD: record["_record"]}

    def _agreed(self, annotations: list[dict[str, Any]]) -> dict[str, Any] | None:
        """The commonest answer, and with several annotators the share who gave it."""
        answers = [answer for annotation in annotations if (answer := self._answer(annotation)) is not None]
        if not answers:
            return None
        label, votes = Counter(answers).most_common(1)[0]
        return {"label": label} | ({"confidence": votes / len(answers)} if len(answers) > 1 else {})

    def _answer(self, annotation: dict[str, Any]) -> str | float | None:
        """One choice, number or text as itself. Anything richer, such as boxes or spans, is JSON."""
        results = [result["value"] for result in annotation["result"] or () if result.get("from_name") == self.control]
        answer: Any = results
        if len(results) == 1 and len(results[0]) == 1 and next(iter(results[0])) in _ANSWERS:
            answer = next(iter(results[0].values()))
            answer = answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
        if isinstance(answer, list | dict):
            return json.dumps(answer, ensure_ascii=False, sort_keys=True) if answer else None
        return answer
