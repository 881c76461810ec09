"""The parts of Label Studio's API that the connector uses."""

import json
from itertools import count
from typing import Any

from acquire.sources import web
from acquire.sources.base import Unanswered
from acquire.sources.splitting import Rows

PAGE_SIZE = 500
REFRESH = "token/refresh/"


class Server:
    def __init__(self, url: str, api_key: str, timeout: float) -> None:
        self.url, self.api_key = url, api_key
        self.is_personal = api_key.count(".") == 2
        self.client = web.connect({"Authorization": f"Token {api_key}"}, timeout)

    def sign_in(self) -> None:
        """A personal access token, unlike a legacy one, must be traded for a token that lasts a few minutes."""
        if self.is_personal:
            self.client.headers.pop("Authorization", None)
            access = self.call("POST", REFRESH, {"refresh": self.api_key})["access"]
            self.client.headers["Authorization"] = f"Bearer {access}"

    def call(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        address = f"{self.url}/api/{path}"
        response = web.send(self.client, method, address, body, params=params)
        if response.status_code == 401 and self.is_personal and path != REFRESH:
            self.sign_in()
            response = web.send(self.client, method, address, body, params=params)
        if not response.is_success:
            raise web.Billing(is_a_setting=False).error(web.failure(response))
        return web.parse(response) if response.content else None

    def project_named(self, title: str) -> int | None:
        found = self.call("GET", "projects/", title=title, page_size=PAGE_SIZE)["results"]
        return min((project["id"] for project in found if project["title"] == title), default=None)

    def tasks(self, project: int, field: str, operator: str, value: str | list[int]) -> Rows:
        """The tasks whose data pass one of the Data Manager's filters, with their annotations and predictions."""
        kind = "String" if isinstance(value, str) else "Number"
        test = {"filter": f"filter:tasks:data.{field}", "operator": operator, "type": kind, "value": value}
        query = json.dumps({"filters": {"conjunction": "and", "items": [test]}, "ordering": ["tasks:id"]})
        # The data may be written back, so addresses in it must come as they are stored.
        asked = {"project": project, "query": query, "fields": "all", "resolve_uri": False, "page_size": PAGE_SIZE}
        tasks: Rows = []
        for page in count(1):
            # Paging past the end is a 404, as is a deleted project, so stop by the total.
            reply = self.call("GET", "tasks/", page=page, **asked)
            tasks += reply["tasks"]
            if page == 1:
                total = reply["total"]
            elif reply["total"] != total:
                raise Unanswered("Tasks were added or deleted while they were being listed.")
            if len(tasks) >= total or not reply["tasks"]:
                break
        return tasks

    def delete(self, project: int, tasks: Rows) -> None:
        if tasks:
            chosen = {"selectedItems": {"all": False, "included": [task["id"] for task in tasks]}}
            self.call("POST", "dm/actions", chosen, id="delete_tasks", project=project)
