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
        pieces = [_bytes(token) for token in tokens]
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
        ours, all_classes = opening + chosen + closing, [opening + each + closing for each in self.classes]
        chance = 1.0
        for place in range(first, last + 1):
            so_far, token = self.text[self.starts[first] : self.starts[place]], self.tokens[place]
            for_ours = for_any = 0.0
            for option in {_spelling(each): each for each in [*(token.get("top_logprobs") or ()), token]}.values():
                text, weight = so_far + _bytes(option), math.exp(option["logprob"])
                if text == so_far:  # the end of the reply, or a token with no text
                    continue
                if _leads_to(text, ours):
                    for_ours += weight
                if any(_leads_to(text, each) for each in all_classes):
                    for_any += weight
            chance *= for_ours / for_any if token.get("top_logprobs") else for_ours
        return min(chance, 1.0)


def _leads_to(text: bytes, label: bytes) -> bool:
    return label.startswith(text) or text.startswith(label)


def _spelling(token: dict[str, Any]) -> bytes:
    return bytes(token["bytes"]) if token.get("bytes") else token["token"].encode()


def _bytes(token: dict[str, Any]) -> bytes:
    return _spelling(token).lower()


def _as_written(label: Any) -> bytes:
    return json.dumps(label, ensure_ascii=False).removeprefix('"').removesuffix('"').encode().lower()
