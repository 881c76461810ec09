"""Reads records or labels from what the model wrote."""

import json
import re
from collections.abc import Iterator
from typing import Any

from acquire.sources.base import Order
from acquire.sources.openai.prompts import Prompt, as_json
from acquire.sources.splitting import Rows


def read_answer(answer: str, order: Order, prompt: Prompt) -> tuple[Rows, str]:
    """The rows in an answer, and what was wrong with any that cannot be used."""
    objects = list(_objects(answer))
    if order.records is None:
        return _generated(objects, prompt)
    word = answer.strip().strip('".*`')
    if len(order.records) == 1 and prompt.classes.find(word) is not None:
        objects = [{"label": word}]
    return _labelled(objects, order.records, prompt)


def _generated(objects: Rows, prompt: Prompt) -> tuple[Rows, str]:
    rows, note = [], ""
    for row in objects:
        absent = [name for name in prompt.columns or () if name not in row]
        if fault := f'it has no "{absent[0]}"' if absent else prompt.fault_in(row):
            note = f"The model wrote a record that does not fit: {fault}."
        else:
            rows.append({name: row[name] for name in prompt.columns} if prompt.columns else row)
    return rows, note


def _labelled(objects: Rows, records: Rows, prompt: Prompt) -> tuple[Rows, str]:
    asked = {str(record["_record"]): record["_record"] for record in records}
    rows: dict[Any, dict[str, Any]] = {}
    for row in objects:
        # With one record there is no doubt which is meant.
        number = asked.get(str(row.get("_record", records[0]["_record"] if len(records) == 1 else None)))
        if number is None or row.get("label") is None or "label" in rows.get(number, ()):
            continue
        label = prompt.classes.read(row["label"])
        if fault := _fault_in_label(label, prompt):
            rows[number] = {"_record": number, "error": f"The model's label does not fit: {fault}."}
        else:
            rows[number] = {"_record": number, "label": label, "confidence": _chance(row.get("confidence"))}
    return list(rows.values()), next((row["error"] for row in rows.values() if "error" in row), "")


def _fault_in_label(label: Any, prompt: Prompt) -> str:
    """A campaign that lists its classes takes any answer, and itself gives no vote to one that names none."""
    if prompt.labels and not prompt.context.classes and not prompt.classes.is_known(label):
        return f"{as_json(label)} is not one of {as_json(prompt.labels)}"
    return prompt.fault_in(label)


def _chance(confidence: Any) -> float | None:
    """One that cannot be read is 0, so that it passes no threshold.

    >>> [_chance(said) for said in (0.9, "0.2", "20%", 85, "low", None)]
    [0.9, 0.2, 0.2, 0.85, 0.0, None]
    """
    if confidence is None:
        return None
    text = str(confidence).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        return 0.0
    number = number / 100 if number > 1 or text.endswith("%") else number
    return number if 0 <= number <= 1 else 0.0


def _objects(answer: str) -> Iterator[dict[str, Any]]:
    """Each whole JSON object, whether in lines, a list or a code fence, and however the reply was cut short."""
    text, end = answer.rpartition("</think>")[2].partition("<think>")[0], 0
    for start in re.finditer(r'\{\s*"', text):
        is_field = text[max(start.start() - 9, 0) : start.start()].rstrip().endswith('":')  # of a record cut short
        if start.start() < end or is_field:
            continue
        try:
            found, end = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            continue
        inner = next(iter(found.values()))
        is_wrapper = len(found) == 1 and isinstance(inner, list) and all(isinstance(item, dict) for item in inner)
        yield from inner if is_wrapper else [found]
