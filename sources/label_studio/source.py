"""The connector: an order becomes tasks, or more answers on the tasks that its records already have."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import pyarrow as pa

from acquire.core.errors import InputError
from acquire.core.values import find_column, to_table
from acquire.sources import web
from acquire.sources.base import Delivery, Malformed, NotCharged, Order, Source, Unanswered
from acquire.sources.label_studio.interface import (
    Interface,
    columns_to_show,
    is_ours_to_make,
    make_interface,
)
from acquire.sources.label_studio.server import Server
from acquire.sources.label_studio.tasks import LABELLER, ORDERS, RECORD, Task, given_up, worker_of
from acquire.sources.labelling import SUGGESTED, once_each, to_show
from acquire.sources.splitting import Rows

RECORDS_PER_SEARCH = 200  # their numbers go in an address
LONGEST_TITLE = 50
MODEL_VERSION = "acquire"  # of the suggestions, unless the project shows another's

Project = dict[str, Any]


class LabelStudio(Source):
    slow = idempotent = True  # the server has no idempotency keys, but its tasks can be searched for an order's
    key_lifetime = None
    max_order = 5000
    concurrency = 1000  # people are slow, so a whole round is put before them at once

    def __init__(
        self,
        url: str,
        api_key: str,
        project: int | None = None,
        control: str | None = None,
        media_url: str | None = None,
        timeout: float = 300,
        columns: list[str] | None = None,
        suggest: bool = False,
    ) -> None:
        self.url, self.api_key, self.project = str(web.check_url(url)).rstrip("/"), api_key.strip(), project
        self.control, self.media_url, self.timeout, self.columns = control, media_url, timeout, columns
        self.shows_suggestions = suggest
        self.interface: Interface | None = None  # at opening, unless it is made here

    def open(self) -> None:
        self.server = Server(self.url, self.api_key, self.timeout)
        try:
            self.server.sign_in()
            project = self._own_project()
        except (NotCharged, Unanswered, Malformed) as error:
            what = f"Project {self.project}" if self.project else "Label Studio"
            raise InputError(f"{what} cannot be opened. Check url, api_key and project. {error}") from None
        if project and not is_ours_to_make(project):
            self.interface = Interface(project, self.control, self.context)
        elif not self.context.classes and not (project and project.get("parsed_label_config")):
            raise InputError("List the classes under [data], or name a project that has a labelling interface.")

    def close(self) -> None:
        if hasattr(self, "server"):
            self.server.client.close()

    def listing(self) -> str:
        control = self.interface.control if self.interface else None
        return web.listing(httpx.URL(self.url), {"project": self.project, "control": control})

    def check_records(self, records: Rows) -> None:
        if self.interface:
            self.interface.check_classes()
            self.interface.check_records(records)
        elif records:
            self._interface_for(records)

    def submit(self, order: Order) -> dict[str, Any]:
        try:
            if order.records is None:
                raise InputError("Label Studio sells labels, not records. List it under [labellers].")
            self.check_records(order.records)
            project = self._ready_project(order.records)
            interface = Interface(project, self.control, self.context)
        except InputError as error:
            raise NotCharged(str(error), lasting=True) from None
        return {"project": project["id"], "import": self._place(order, order.records, project, interface)}

    def poll(self, order: Order, ticket: dict[str, Any]) -> Delivery:
        project = ticket["project"]
        interface = Interface(self._read_project(project), self.control, self.context)
        # Editions that import in the background show the tasks late, and until then a missing one is not deleted.
        importing = ticket["import"] and self.server.call("GET", f"projects/{project}/imports/{ticket['import']}/")
        tasks = self._tasks_of(order.key, project)
        self._set_overlaps(tasks)
        for task in given_up(tasks, order.key):  # closed, so that nobody works on it unpaid
            self.server.call("PATCH", f"tasks/{task.stored['id']}/", {"is_labeled": True})
            task.is_closed = True
        status = importing["status"] if importing else "completed"
        note = f"The import failed: {importing.get('error') or 'no reason was given'}" if status == "failed" else ""
        answers, awaited = _answers(tasks, order, interface)
        annotations = [annotation for task in tasks for annotation in task.annotations_for(order.key)]
        if not answers and any(each["result"] and interface.label_in(each) is None for each in annotations):
            return Delivery([], done=False, note=f'People answer, but not under "{interface.control}". Check control.')
        if status not in ("completed", "failed") or awaited:
            if skipped := sum(1 for task in tasks if task.skipped_by and task.record in awaited):
                note = f"{skipped:,} of its tasks were skipped, and wait up to a day for someone else"
            return Delivery(answers, done=False, note=note)
        # Until the order ends, a person may still fill in an answer that was left out.
        return Delivery(answers + _errors(tasks, order, interface), note=note)

    def cancel(self, order: Order, ticket: dict[str, Any]) -> None:
        """Tasks that nobody has answered are deleted, and the others are closed at the answers that they have."""
        unwanted = []
        for task in self._tasks_of(order.key, ticket["project"]):
            if not (orders := task.without_rest_of(order.key)):
                unwanted.append(task.stored)
            elif task.awaits(order.key):
                self._change(task, orders)
        self.server.delete(ticket["project"], unwanted)

    def erase(self, key: str, is_erased: Callable[[pa.Table], Sequence[bool]], ticket: Any = None) -> None:
        project = ticket["project"] if ticket else web.at(self._own_project(), "id")
        if project and (tasks := self._tasks_of(key, project)):
            marks = is_erased(to_table([task.data | {"_record": task.record} for task in tasks]))
            self.server.delete(project, [task.stored for task, mark in zip(tasks, marks, strict=True) if mark])

    def _own_project(self) -> Project | None:
        number = self.project or self.server.project_named(self._title())
        return self._read_project(number) if number else None

    def _read_project(self, number: int) -> Project:
        return self.server.call("GET", f"projects/{number}/") | {"id": number}

    def _title(self) -> str:
        mark = f" (acquire {self.context.campaign[:8]})"
        return self.context.name[: LONGEST_TITLE - len(mark)] + mark

    def _ready_project(self, records: Rows) -> Project:
        """The project, which is made if there is none, with an interface that has today's classes."""
        project = self._own_project() or self.server.call("POST", "projects/", {"title": self._title()})
        if not (is_ours_to_make(project) and self.context.classes):
            return project
        if (interface := self._interface_for(records)) != project["label_config"]:
            self.server.call("PATCH", f"projects/{project['id']}/", {"label_config": interface})
        return self._read_project(project["id"])

    def _interface_for(self, records: Rows) -> str:
        names = {name for record in records for name in to_show(record, self.context)}
        for column in self.columns or ():
            if not find_column(names, column):
                raise InputError(f'columns: the records have no "{column}".')
        columns = [str(find_column(names, column)) for column in self.columns or ()]
        columns = columns or columns_to_show(records, self.context)
        if self.context.media and find_column(columns, self.context.media) and not self.media_url:
            raise InputError('Set media_url to where the server finds the files, such as "/data/local-files/?d=".')
        return make_interface(columns, records, self.context)

    def _place(self, order: Order, records: Rows, project: Project, interface: Interface) -> int | None:
        """Whatever an earlier try of this order has done is left as it is. Returns the import that is under way."""
        wanted = Counter(record["_record"] for record in records)
        placed = self._tasks_of(order.key, project["id"])
        there = {task.record for task in placed}
        missing = [each for each in once_each(records) if each["_record"] not in there and not interface.is_blank(each)]
        earlier = self._earlier_tasks([record["_record"] for record in missing], project["id"])
        version, new, again = project.get("model_version") or MODEL_VERSION, [], []
        for record in missing:
            orders = [order.key] * wanted[record["_record"]]
            result = interface.as_result(record[SUGGESTED]) if record.get(SUGGESTED) is not None else []
            predictions = [{"model_version": version, "result": result}] if result else []
            if task := earlier.get(record["_record"]):
                again.append((task, task.with_more(orders), predictions))
            else:
                new.append({"data": self._data(record, orders, interface), "predictions": predictions})
        is_begun, reply = bool(placed), {}
        try:
            if new:
                reply, is_begun = self.server.call("POST", f"projects/{project['id']}/import", new), True
            for task, orders, predictions in again:
                self._show_only(task, predictions)
                self._change(task, orders)
                is_begun = True
            if not project.get("model_version") and any(predictions for _, _, predictions in again):
                self.server.call("PATCH", f"projects/{project['id']}/", {"model_version": version})
            if new and {wanted[record["_record"]] for record in missing} != {project.get("maximum_annotations", 1)}:
                self._set_overlaps(self._tasks_of(order.key, project["id"]))
        except NotCharged as refusal:
            if is_begun:  # those tasks may yet be worked on
                raise Unanswered(str(refusal), refusal.retry_after) from None
            raise
        return reply.get("import")

    def _show_only(self, task: Task, predictions: Rows) -> None:
        """An earlier suggestion goes in any case, since an order that brings none may be an audit."""
        for prediction in task.stored.get("predictions") or ():
            self.server.call("DELETE", f"predictions/{prediction['id']}/")
        for prediction in predictions:
            self.server.call("POST", "predictions/", prediction | {"task": task.stored["id"]})

    def _set_overlaps(self, tasks: list[Task]) -> None:
        for task in tasks:
            if not task.has_its_overlap:
                self._change(task, task.orders)

    def _change(self, task: Task, orders: list[str]) -> None:
        self.server.call("PATCH", f"tasks/{task.stored['id']}/", task.change_to(orders))

    def _tasks_of(self, key: str, project: int) -> list[Task]:
        return [task for task in map(Task, self.server.tasks(project, ORDERS, "contains", key)) if key in task.orders]

    def _earlier_tasks(self, records: list[int], project: int) -> dict[int, Task]:
        """Another labeller's are never taken: they hold its workers' answers."""
        found: dict[int, Task] = {}
        for start in range(0, len(records), RECORDS_PER_SEARCH):
            for stored in self.server.tasks(project, RECORD, "in_list", records[start : start + RECORDS_PER_SEARCH]):
                if stored["data"].get(LABELLER) == self._labeller():
                    found.setdefault(stored["data"][RECORD], Task(stored))
        return found

    def _labeller(self) -> str:
        return f"{self.context.name} {self.context.campaign}".strip()

    def _data(self, record: dict[str, Any], orders: list[str], interface: Interface) -> dict[str, Any]:
        data = {name: value for name, value in to_show(record, self.context).items() if name != "_record"}
        if self.media_url and (path := data.get(self.context.media or "")):
            folder = self.context.folder.resolve()
            file = (folder / path).resolve()
            inside = file.relative_to(folder) if file.is_relative_to(folder) else Path(*file.parts[1:])
            data[str(self.context.media)] = self.media_url + quote(inside.as_posix())
        marks = {ORDERS: " ".join(orders), RECORD: record["_record"], LABELLER: self._labeller()}
        return data | interface.cells(data) | marks


def _answers(tasks: list[Task], order: Order, interface: Interface) -> tuple[Rows, set[int]]:
    """The order's answers so far, and the records that await more. A task may be there twice, after a lost reply."""
    by_record: dict[int, dict[str | None, dict[str, Any]]] = {}
    for task in tasks:
        answers = by_record.setdefault(task.record, {})
        for row in _agreed(task, order.key, interface) if task.is_one_vote else _by_worker(task, order.key, interface):
            if len(answers) < task.orders.count(order.key):
                answers.setdefault(row.get("worker"), {"_record": task.record} | row)
    short = (task for task in tasks if len(by_record[task.record]) < task.orders.count(order.key))
    rows = [row for answers in by_record.values() for row in answers.values()]
    return rows, {task.record for task in short if task.awaits(order.key)}


def _by_worker(task: Task, key: str, interface: Interface) -> Rows:
    rows = ({"label": interface.label_in(each), "worker": worker_of(each)} for each in task.annotations_for(key))
    return [row for row in rows if row["label"] is not None]


def _agreed(task: Task, key: str, interface: Interface) -> Rows:
    """The commonest answer, and with several workers the share who gave it."""
    labels = [label for each in task.annotations if (label := interface.label_in(each)) is not None]
    if not labels or task.awaits(key):
        return []
    label = max(labels, key=labels.count)
    return [{"label": label} | ({"confidence": labels.count(label) / len(labels)} if len(labels) > 1 else {})]


def _errors(tasks: list[Task], order: Order, interface: Interface) -> Rows:
    """For the records that have nothing to show, were skipped, or on which everyone left the answer out."""
    errors = {each["_record"]: "it has nothing to show" for each in order.records or () if interface.is_blank(each)}
    answered = {task.record for task in tasks if any(interface.label_in(each) is not None for each in task.annotations)}
    for task in tasks:
        if task.annotations and task.record not in answered:
            errors[task.record] = f'it was submitted with no answer for "{interface.control}"'
        elif task.skipped_by and not task.annotations_for(order.key):
            errors[task.record] = "it was skipped"
    return [{"_record": record, "error": error} for record, error in errors.items()]
