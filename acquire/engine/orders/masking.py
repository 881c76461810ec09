"""Takes secrets out of what a vendor sends, before the ledger keeps it."""

import json
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from acquire.campaign.spec import CampaignFile
from acquire.core import secrets, values

SHORTEST_SECRET = 16  # in a record; a shorter one may be the record's own text


def masked_records(table: pa.Table, campaign: CampaignFile) -> pa.Table:
    """A vendor may echo a key: in a value, in bytes, or as the name of a field."""
    keys = {key: name for key, name in secrets.keys_among(campaign.secrets).items() if len(key) >= SHORTEST_SECRET}
    pattern = "|".join(map(re.escape, keys))
    if not pattern:
        return table
    columns = [
        values.to_table([{"cell": _masked(cell, keys)} for cell in values.to_python(column)])[0]
        if _holds(column, pattern)
        else column
        for column in table.columns
    ]
    names = [secrets.redact(name, keys) for name in table.column_names]
    return pa.table(columns, names)


def masked_reply(raw: Any, campaign: CampaignFile) -> bytes:
    """Whatever a connector returned, as bytes."""
    raw = raw.to_dict("records") if hasattr(raw, "iloc") else raw.to_pylist() if hasattr(raw, "to_pylist") else raw
    if not isinstance(raw, bytes | str):
        try:
            raw = json.dumps(raw, default=repr)
        except (TypeError, ValueError):
            raw = repr(raw)
    text = raw.decode(errors="surrogateescape") if isinstance(raw, bytes) else raw
    return campaign.redact(text).encode(errors="surrogateescape" if isinstance(raw, bytes) else "backslashreplace")


def _holds(column: pa.ChunkedArray, pattern: str) -> bool:
    if pa.types.is_primitive(column.type) or pa.types.is_null(column.type):
        return False
    text = column if pa.types.is_binary(column.type) else values.as_text(column)
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _masked(value: Any, keys: dict[str, str]) -> Any:
    if isinstance(value, bytes):
        return secrets.redact(value.decode(errors="surrogateescape"), keys).encode(errors="surrogateescape")
    if isinstance(value, dict):
        return {_masked(name, keys): _masked(item, keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, keys) for item in value]
    return secrets.redact(value, keys) if isinstance(value, str) else value
