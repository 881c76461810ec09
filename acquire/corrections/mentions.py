"""Looks for a person in text that cannot be read as records: a broken reply, a message or a cursor."""

import html
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import product
from typing import Any
from urllib.parse import unquote

import duckdb

from acquire.core import values

Clue = dict[str, str]  # by column, values that together pick a person out
SHORTEST_TELLING = 6  # characters; a shorter value means nothing without its column's name
MOST_CLUES = 100_000
_WORD = re.compile(r"\w+(?:[.@+-]+\w+)*")
_ESCAPES = re.compile(r"(?:\\+(?:u[0-9a-fA-F]{4}|[nrt]))+")
_NEXT_RECORD = re.compile(r"[\s,]*(?=\{)")
_MATCHING = ("~~", "~~*", "contains", "starts_with", "ends_with")  # the first two are LIKE and ILIKE


class Mentions:
    """Call it with a text, to learn whether every value of some clue stands there as whole words."""

    def __init__(self, clues: Iterable[Clue], names_of: Callable[[str], list[str]] = lambda column: []) -> None:
        """`names_of` gives all that vendors call a column."""
        self.names_of, self.by_word = names_of, defaultdict[str, list[Clue]](list)
        for clue in clues:
            if words := " ".join(map(_as_words, clue.values())).split():
                self.by_word[max(words, key=len)].append(clue)

    def __call__(self, text: str) -> bool:
        text = _unescaped(text)
        words = _as_words(text)
        clues = (clue for word in self.by_word.keys() & words.split() for clue in self.by_word[word])
        return any(all(self._stands(*pair, text, words) for pair in clue.items()) for clue in clues)

    def _stands(self, column: str, value: str, text: str, words: str) -> bool:
        if _as_words(value) not in words:
            return False
        if len(value) >= SHORTEST_TELLING:
            return True
        for name in self.names_of(column):
            is_field = re.search(rf"\b{re.escape(name)}\W{{0,3}}[:=]", text, re.IGNORECASE)  # and not a table's header
            if _as_words(f"{name} {value}" if is_field else name) in words:
                return True
        return False


def other_records(reply: str, mentions: Callable[[str], bool]) -> str:
    """The whole records in a reply's JSON list that are not theirs. Empty unless theirs can be told from those.

    >>> other_records('{"data": [{"id": 7}, {"id": 8}, {"id": 9, "na', lambda text: "7" in text)
    '[{"id": 8}]'
    """
    records, decoder, end = [], json.JSONDecoder(), reply.find("[") + 1
    with suppress(ValueError, RecursionError):  # it is cut short there
        while end and (start := _NEXT_RECORD.match(reply, end)):
            end = decoder.raw_decode(reply, start.end())[1]
            records.append(reply[start.end() : end])
    others, rest = [record for record in records if not mentions(record)], reply[end:]
    is_cut_within_theirs = bool(_NEXT_RECORD.match(rest)) and mentions(rest)
    if not others or (len(others) == len(records) and not is_cut_within_theirs):
        return ""
    return f"[{', '.join(others)}]"


def clues_in(where: str) -> list[Clue]:
    """The values that a condition asks for, for each way to fit it. A clue is empty where it asks for none.

    >>> clues_in("id IN (7, 8) AND lower(name) = 'jo' OR age < 18")
    [{'id': '7', 'name': 'jo'}, {'id': '8', 'name': 'jo'}, {}]
    """
    with duckdb.connect() as database:
        ((tree,),) = database.execute("SELECT json_serialize_sql(?)", [f"SELECT ({where}\n)"]).fetchall()
    return _clues(json.loads(tree)["statements"][0]["node"]["select_list"][0])


def _clues(node: dict[str, Any]) -> list[Clue]:
    if node["type"] == "CONJUNCTION_OR":
        return [clue for child in node["children"] for clue in _clues(child)]
    if node["type"] == "CONJUNCTION_AND":
        parts = [_clues(child) for child in node["children"]]
        if math.prod(map(len, parts)) > MOST_CLUES:
            return max(parts, key=len)
        return [{column: value for clue in each for column, value in clue.items()} for each in product(*parts)]
    is_matching = node.get("function_name") in _MATCHING
    if is_matching or node["type"] in ("COMPARE_EQUAL", "COMPARE_IN", "COMPARE_NOT_DISTINCT_FROM"):
        columns = {names[-1] for names in _all_under(node, "column_names")}
        texts = [literal["text"] for literal in _all_under(node, "literal") if literal.get("text")]
        if len(columns) == 1 and texts and not min(columns).startswith("_"):  # no vendor sends our own columns
            return [{min(columns): text.strip("%") if is_matching else text} for text in texts]
    return [{}]


def _all_under(tree: Any, key: str) -> list[Any]:
    if isinstance(tree, list):
        return [found for child in tree for found in _all_under(child, key)]
    if isinstance(tree, dict):
        return [tree[key]] if key in tree else _all_under(list(tree.values()), key)
    return []


def _unescaped(text: str) -> str:
    """Without the escapes of JSON, which may lie within JSON, or those of addresses and pages."""
    text = _ESCAPES.sub(lambda found: json.loads('"' + re.sub(r"\\+", r"\\", found[0]) + '"'), text)
    return html.unescape(unquote(text.replace("\\", "")))


def _as_words(text: str) -> str:
    return f" {' '.join(_WORD.findall(values.fold(text)))} "
