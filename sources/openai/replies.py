"""What came of one call: its rows, the tokens that it used, and why anything is missing."""

import json
import re
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, auto
from typing import Any

import httpx

from acquire.sources import web
from acquire.sources.base import NotCharged, Order
from acquire.sources.openai.answers import read_answer
from acquire.sources.openai.chances import with_chances
from acquire.sources.openai.prompts import Prompt
from acquire.sources.openai.tokens import Usage, stated_cost
from acquire.sources.splitting import Rows

_FILTERED = re.compile(r"content[_ ](filter|policy|management)|invalid_prompt|moderation|flagged", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|too long|(request|input|prompt) (is )?too large|HTTP 413", re.I
)
_NAMES_REPLY_LIMIT = re.compile(r"max_(\w+_)?tokens|in the completion", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|billing_hard_limit|credit balance|insufficient (credit|balance)", re.I)
_OF_THE_REQUEST = {  # statuses that as a rule say nothing of what was sent, with the words by which they do
    403: re.compile(rf"{_FILTERED.pattern}|logprobs", re.IGNORECASE),
    429: re.compile(r"request too large", re.IGNORECASE),  # one call is over the limit for a minute
}
SMALLEST_CONTEXT = 512
NEAR_A_CUT = range(-2, 5)  # tokens, from a power of two: the server keeps a few from the start


class Rejection(Enum):
    CONTENT = auto()  # something in the prompt was filtered, refused or too long
    REQUEST = auto()  # the server found the request bad, and either a record or a setting may be why
    UNUSABLE = auto()  # the model answered, but with nothing that was asked for


@dataclass(frozen=True)
class Completion:
    rows: Rows = field(default_factory=list)
    usage: Usage | None = None
    billed: bool = True
    rejection: Rejection | None = None
    note: str = ""
    raw: bytes = b""
    ran: bool = True  # False if the model never ran, so that at most the prompt is billed
    stated_cost: Decimal | None = None

    @property
    def has_labels(self) -> bool:
        return any("label" in row for row in self.rows)


def read_reply(
    response: httpx.Response, order: Order, prompt: Prompt, billing: web.Billing, likely_read: int | None = None
) -> Completion:
    """Raises for a failure that has nothing to do with what was asked.

    `likely_read` is the prompt's likely size in tokens, for a server that may cut it without saying so.
    """
    reply = web.try_parse(response.content)
    usage, stated, choice = Usage.reported(reply), stated_cost(reply), web.at(reply, "choices.0")
    if response.status_code != 200 or (web.has_error(reply) and not choice and not usage):
        return _rejected(response, usage, billing)
    answer = _text(web.at(choice, "message.content"))
    rows, note = read_answer(answer, order, prompt)
    if order.records and not prompt.classes.takes_tags and (tokens := web.at(choice, "logprobs.content")):
        rows = with_chances(rows, tokens, prompt.classes.names)
    finish, refusal, rejection = web.at(choice, "finish_reason"), web.at(choice, "message.refusal"), None
    if usage and likely_read and _was_cut(usage.read, likely_read, prompt.texts(order)[1]):
        rows, rejection = [], Rejection.CONTENT  # the model did not see its instructions, or all of its records
        note = f"The server cut the prompt to {usage.read:,} tokens. Lower batch, or give the model a longer context."
    elif len(rows) >= order.count:
        pass
    elif refusal or finish == "content_filter":
        rejection = Rejection.CONTENT
        note = f"The model refused: {refusal}" if refusal else "The server's content filter stopped the reply."
    elif finish == "length" and not answer.partition("<think>")[0].strip() and not rows:
        note = "The model used up its tokens before it began to answer. If it reasons, raise reasoning_tokens."
    elif words := web.vendor_words([web.at(reply, "error"), web.at(choice, "error")]):
        note = f"The server reported an error: {words}"
        if stated == 0 and not rows:
            raise NotCharged(note)
    elif not rows and not note and (finish != "length" or "{" not in answer):
        shown = answer if choice else response.content.decode(errors="replace")
        quoted = json.dumps(shown, ensure_ascii=False) if len(shown) <= web.LONGEST_MESSAGE else "a long text"
        rejection, note = Rejection.UNUSABLE, f"The model did not answer in the form asked for. It wrote {quoted}"
    elif finish == "length":
        note = f"The reply was cut short. Raise tokens_per_record. {note}".strip()
    return Completion(rows, usage, rejection=rejection, note=note, raw=response.content, stated_cost=stated)


def _rejected(response: httpx.Response, usage: Usage | None, billing: web.Billing) -> Completion:
    failure = web.failure(response)
    said, telling_words = failure.message, _OF_THE_REQUEST.get(failure.status)
    if _NO_CREDIT.search(said):  # a 429 or a 400, but neither one that passes nor a record's fault
        raise NotCharged(said, lasting=True)
    if failure.status not in web.BAD_CONTENT and not (telling_words and telling_words.search(said)):
        raise billing.error(failure)
    is_of_content = _FILTERED.search(said) or (_TOO_LONG.search(said) and not _NAMES_REPLY_LIMIT.search(said))
    # Azure bills a prompt that its filter has read.
    is_billed = "content_filter" in said and failure.status not in billing.free
    return Completion(
        usage=usage,
        billed=bool(usage) or is_billed or not billing.is_free(failure.status),
        rejection=Rejection.CONTENT if is_of_content else Rejection.REQUEST,
        note=said,
        raw=response.content,
        ran=False,
    )


def _text(content: Any) -> str:
    if isinstance(content, list):  # some servers give the answer in parts, beside the reasoning
        return "".join(_text(web.at(part, "text")) for part in content)
    return content if isinstance(content, str) else ""


def _was_cut(read: int, likely_read: int, lines: list[str]) -> bool:
    """Ollama drops the start of a prompt that passes its context, and the only sign is the count of tokens.

    That count is then the context or half of it, as a rule a power of two, and too low for the text that was sent.
    """
    is_at_limit = any(read - extra >= SMALLEST_CONTEXT and (read - extra).bit_count() == 1 for extra in NEAR_A_CUT)
    has_more_words = 2 * SMALLEST_CONTEXT <= read < sum(len(line.split()) for line in lines)  # each is a token or more
    return has_more_words or (is_at_limit and likely_read > 1.05 * read)
