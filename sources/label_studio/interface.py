"""A project's labelling interface: what it shows, and where the label is in what people submit."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from acquire.core.errors import InputError, listed, suggest
from acquire.core.media import MEDIUM_OF_SUFFIX
from acquire.core.values import find_column
from acquire.core.values.text import spell
from acquire.sources import web
from acquire.sources.base import Context
from acquire.sources.labelling import RECORD, Classes, to_show
from acquire.sources.splitting import Rows

OURS = "acquire"  # the class name of an interface that was made here, and so may be made anew
_ANSWERS = ("choices", "number", "rating", "text", "taxonomy", "datetime")
_TAG_OF_MEDIUM = {"images": "Image", "audio": "Audio"}


class Interface:
    def __init__(self, project: dict[str, Any], control: str | None, context: Context) -> None:
        self.project, self.context = project["id"], context
        self.shown = shown_columns(project.get("label_config") or "")
        controls = project["parsed_label_config"]
        self.control = next(iter(controls)) if control is None and len(controls) == 1 else control
        if self.control not in controls:
            near = suggest(self.control, controls) if self.control else ""
            raise InputError(f"Set control to the one that holds the label: {', '.join(controls)}.{near}")
        self.parsed = controls[self.control]
        self.choices = Classes(self.parsed.get("labels") or () if self.parsed.get("type") == "Choices" else ())
        self.classes = Classes(context.classes, context.takes_tags)

    def check_classes(self) -> None:
        lacking = [name for name in self.context.classes if self.choices.find(name) is None]
        if lacking and self.choices.names:
            raise InputError(
                f"Project {self.project} offers no choice for some classes: {listed(lacking)}. "
                "Add them to its labelling interface."
            )

    def check_records(self, records: Rows) -> None:
        names = {name for record in records for name in to_show(record, self.context)} - {RECORD}
        for column in self.shown:
            if records and not find_column(names, column):
                raise InputError(
                    f'Project {self.project} shows ${column}, but the records have no column "{column}". '
                    f"Change the interface, or use rename.{suggest(column, names)}"
                )

    def cells(self, record: dict[str, Any]) -> dict[str, Any]:
        """What it shows, as it takes it. One null or bare number there would fail the whole import."""
        cells = {column: web.jsonable(record.get(find_column(record, column) or "")) for column in self.shown}
        return {name: cell if isinstance(cell, list | dict) else spell(cell) or "" for name, cell in cells.items()}

    def is_blank(self, record: dict[str, Any]) -> bool:
        return bool(self.shown) and not any(str(cell or "").strip() for cell in self.cells(record).values())

    def label_in(self, annotation: dict[str, Any]) -> Any:
        """One choice, number or text as itself, and tags as a list. Anything richer, such as boxes, is JSON."""
        results = [result["value"] for result in annotation["result"] or () if result.get("from_name") == self.control]
        if self.context.takes_tags and self.choices.names:
            return sorted(self.classes.read([tag for result in results for tag in result.get("choices", ())]))
        answer: Any = results
        if len(results) == 1 and len(results[0]) == 1 and next(iter(results[0])) in _ANSWERS:
            ((kind, answer),) = results[0].items()
            answer = sorted(answer) if kind in ("choices", "taxonomy") else answer  # they come in the order of clicks
            answer = answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
        if isinstance(answer, list | dict):
            return json.dumps(answer, ensure_ascii=False, sort_keys=True) if answer else None
        return answer

    def as_result(self, label: Any) -> Rows:
        """The label as a person would have submitted it, or nothing if it is not among the choices."""
        named = self.classes.read(label) if self.context.takes_tags else [label]
        choices = [self.choices.find(each) for each in named]
        if not choices or None in choices:
            return []
        to_name = self.parsed["to_name"][0]
        return [{"from_name": self.control, "to_name": to_name, "type": "choices", "value": {"choices": choices}}]


def is_ours_to_make(project: dict[str, Any]) -> bool:
    return not project.get("parsed_label_config") or f'className="{OURS}"' in project["label_config"]


def columns_to_show(records: Rows, context: Context) -> list[str]:
    names = dict.fromkeys(name for record in records for name in to_show(record, context))
    ids = {find_column(names, name) for name in context.id} - {context.media}
    shown = [name for name in names if name not in ids and not name.startswith("_")]
    if not shown:
        raise InputError("The records have no column to show but their id. List what people should see in columns.")
    return shown


def make_interface(columns: Sequence[str], records: Rows, context: Context) -> str:
    """Each column under its name, and then the classes, with their descriptions as hints."""
    view = ElementTree.Element("View", className=OURS)
    for place, column in enumerate(columns):
        if len(columns) > 1:
            ElementTree.SubElement(view, "Header", value=column, size="5")
        ElementTree.SubElement(view, _tag_for(column, records, context), name=f"shown{place}", value=f"${column}")
    how = {"choice": "multiple"} if context.takes_tags else {"choice": "single-radio", "required": "true"}
    choices = ElementTree.SubElement(view, "Choices", {"name": "label", "toName": "shown0"} | how)
    for name, description in context.classes.items():
        ElementTree.SubElement(choices, "Choice", {"value": name} | ({"hint": description} if description else {}))
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode")


def _tag_for(column: str, records: Rows, context: Context) -> str:
    if not context.media or not find_column([column], context.media):
        return "Text"
    path = next((record[column] for record in records if record.get(column)), "")
    if tag := _TAG_OF_MEDIUM.get(MEDIUM_OF_SUFFIX.get(Path(str(path)).suffix.lower(), "")):
        return tag
    raise InputError(
        f"An interface can be made for images and recordings, but not for {path}. Make one in the project."
    )


def shown_columns(interface: str) -> list[str]:
    """The columns that each task must have: those in the value of a tag with a name.

    >>> shown_columns('<View><Header value="$hint"/><Text name="t" value="$review text"/></View>')
    ['review text']
    """
    shown = []
    try:
        tags = ElementTree.fromstring(interface).findall(".//*[@name][@value]")
    except ElementTree.ParseError:  # the server is more lenient, and will check the tasks itself
        return []
    for tag in tags:
        value = tag.attrib["value"]
        shown += re.findall(r"^\$([^.[]+)" if value.startswith("$") else r"\$(\w+)", value)[:1]
    return list(dict.fromkeys(shown))
