"""How sure the model was of each label, from the log-probabilities of the tokens that it wrote."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from acquire.sources.splitting import Rows

ALTERNATIVES = 5  # asked for at each token; some servers give no more
_BEFORE_LABEL = re.compile(rb'"_record"\s*:\s*"?(-?\d+)"?\s*,\s*"label"\s*:\s*"?')


def with_chances(rows: Rows, tokens: Any, classes: Sequence[Any]) -> Rows:
    """The rows, with the confidence that `tokens` show in place of the model's own claim, wherever they show one."""
    try:
        written = _Written(tokens, classes)
        chances = [written.chance(row["_record"], row.get("label"), is_alone=len(rows) == 1) for row in rows]
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return rows  # the labels are paid for, and hold without them
    return [row if chance is None else row | {"confidence": chance} for row, chance in zip(rows, chances, strict=True)]


class _Written:
    """A reply as bytes, since a token may hold part of a letter. Case is ignored, as it is in labels."""

    def __init__(self, tokens: list[dict[str, Any]], classes: Sequence[Any]) -> None:
        pieces = [_spelling(token).lower() for token in tokens]
        self.tokens, self.text, self.starts = tokens, b"".join(pieces), [0, *accumulate(map(len, pieces))]
        self.classes = [_as_written(name) for name in classes]
        self.label_starts: dict[int, int] = {}
        after_thought = max(self.text.rfind(b"</think>"), 0)
        for found in _BEFORE_LABEL.finditer(self.text, after_thought):
            self.label_starts.setdefault(int(found[1]), found.end())

    def chance(self, record: int, label: Any, is_alone: bool) -> float | None:
        """Token by token, the label's share of all that the model might have written towards any class."""
        chosen = _as_written(label)
        start = self.label_starts.get(record, self.text.rfind(chosen) if is_alone else -1)
        if chosen not in self.classes or start < 0 or not self.text.startswith(chosen, start):
            return None
        end = start + len(chosen)
        closing = self.text[end : end + 1]  # it tells "card" from "card lost"
        first, last = (bisect_right(self.starts, place) - 1 for place in (start, end + len(closing) - 1))
        opening = self.text[self.starts[first] : start]
        ours, rivals = opening + chosen + closing, [opening + each + closing for each in self.classes if each != chosen]
        chance = 1.0
        for place in range(first, last + 1):
            chance *= _share(self.tokens[place], self.text[self.starts[first] : self.starts[place]], ours, rivals)
        return chance


def _share(token: dict[str, Any], so_far: bytes, ours: bytes, rivals: list[bytes]) -> float:
    """Of the chance that the next token leads to any class, the part that leads to ours."""
    own = math.exp(token["logprob"])
    if not (rivals := [rival for rival in rivals if rival.startswith(so_far)]):
        return 1.0
    if not token.get("top_logprobs"):
        return min(own, 1.0)
    options = {_spelling(each): math.exp(each["logprob"]) for each in [*token["top_logprobs"], token]}
    for_ours = for_rivals = 0.0
    for spelling, chance in options.items():
        if not spelling:  # the end of the reply
            continue
        if _leads_to(text := so_far + spelling.lower(), ours):
            for_ours += chance
        elif any(_leads_to(text, rival) for rival in rivals):
            for_rivals += chance
    if not for_rivals:  # they are too unlikely to be listed, so take the most that one of them can have
        for_rivals = max(min(*options.values(), 1 - sum(options.values())), 0)
    return for_ours / (for_ours + for_rivals)


def _leads_to(text: bytes, label: bytes) -> bool:
    return label.startswith(text) or text.startswith(label)


def _spelling(token: dict[str, Any]) -> bytes:
    return bytes(token["bytes"]) if token.get("bytes") else token["token"].encode()


def _as_written(label: Any) -> bytes:
    return json.dumps(label, ensure_ascii=False).removeprefix('"').removesuffix('"').encode().lower()
