"""What a call used, and what that costs."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from acquire.core import units
from acquire.core.errors import InputError
from acquire.sources import web

CACHE_WRITE_FACTOR = Decimal("1.25")  # OpenAI's price for writing to its cache, over that of plain input


@dataclass(frozen=True)
class Usage:
    read: int  # the whole prompt, with the two parts below
    written: int = 0
    cache_reads: int = 0
    cache_writes: int = 0

    @classmethod
    def reported(cls, reply: Any) -> Self | None:
        """None where the reply has no sound report."""
        try:
            usage = reply["usage"]
            read, details = int(usage["prompt_tokens"]), usage.get("prompt_tokens_details") or {}
            # Some servers count reasoning only in the total.
            written = max(int(usage["completion_tokens"]), int(usage.get("total_tokens") or 0) - read)
            cached = [int(details.get(name) or 0) for name in ("cached_tokens", "cache_write_tokens")]
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            return None
        is_sound = read > 0 and min(written, *cached) >= 0 and sum(cached) <= read
        return cls(read, written, *cached) if is_sound else None

    @classmethod
    def of_batch(cls, batch: Any) -> Self | None:
        """A batch reports the same for all of its calls together, under other names."""
        names = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}
        names["prompt_tokens_details"] = "input_tokens_details"
        return cls.reported({"usage": {ours: web.at(batch, f"usage.{theirs}") for ours, theirs in names.items()}})


def stated_cost(reply: Any) -> Decimal | None:
    """The dollars that a router says it charged, with those that it passed on to the buyer's own key."""
    parts = [web.at(reply, "usage.cost")]
    if web.at(reply, "usage.is_byok"):
        parts.append(web.at(reply, "usage.cost_details.upstream_inference_cost"))
    if not all(type(part) in (int, float) and 0 <= part < math.inf for part in parts):
        return None
    return sum((Decimal(str(part)) for part in parts), Decimal(0))


class TokenPrices:
    def __init__(self, read: str, written: str, cache_read: str | None, cache_write: str | None) -> None:
        self.read, self.written = _per_token("input_price", read), _per_token("output_price", written)
        self.cache_read = _per_token("cached_input_price", cache_read or read)
        self.cache_write = (
            _per_token("cache_write_price", cache_write) if cache_write else self.read * CACHE_WRITE_FACTOR
        )

    def cost(self, usage: Usage) -> Decimal:
        return (
            (usage.read - usage.cache_reads - usage.cache_writes) * self.read
            + usage.cache_reads * self.cache_read
            + usage.cache_writes * self.cache_write
            + usage.written * self.written
        )

    def most(self, usage: Usage) -> Decimal:
        """The cost if the whole prompt is of the dearest kind."""
        return usage.read * max(self.read, self.cache_read, self.cache_write) + usage.written * self.written


def _per_token(key: str, text: str) -> Decimal:
    try:
        price = units.parse_price(text, per="tokens")
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    if price.amount and (price.per_record or price.assumptions):
        raise InputError(f'{key} = "{text}" must say how many tokens it buys, as "$0.40 per Mtok" does.')
    return price.amount
