"""Takes secrets out of what a vendor sends, before the ledger keeps it."""

import json
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from acquire.campaign.spec import CampaignFile
from acquire.core import values

SHORTEST_SECRET = 16  # in a record; a shorter one may be the record's own text


def masked_records(table: pa.Table, campaign: CampaignFile) -> pa.Table:
    """A vendor may echo a key: in a value, in bytes, or as the name of a field."""
    pattern = "|".join(re.escape(secret) for secret in campaign.secrets if len(secret) >= SHORTEST_SECRET)
    if not pattern:
        return table
    columns = [
        values.to_table([{"cell": _masked(cell, campaign)} for cell in values.to_python(column)])[0]
        if _holds(column, pattern)
        else column
        for column in table.columns
    ]
    names = [campaign.redact(name) if re.search(pattern, name) else name for name in table.column_names]
    return pa.table(columns, names)


def masked_reply(raw: Any, campaign: CampaignFile) -> bytes:
    """Whatever a connector returned, as bytes."""
    raw = raw.to_dict("records") if hasattr(raw, "iloc") else raw.to_pylist() if hasattr(raw, "to_pylist") else raw
    if not isinstance(raw, bytes | str):
        try:
            raw = json.dumps(raw, default=repr)
        except (TypeError, ValueError):
            raw = repr(raw)
    return _masked(raw if isinstance(raw, bytes) else raw.encode(errors="backslashreplace"), campaign)


def _holds(column: pa.ChunkedArray, pattern: str) -> bool:
    if pa.types.is_primitive(column.type) or pa.types.is_null(column.type):
        return False
    text = column if pa.types.is_binary(column.type) else values.as_text(column)
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _masked(value: Any, campaign: CampaignFile) -> Any:
    if isinstance(value, bytes):
        return campaign.redact(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    if isinstance(value, dict):
        return {_masked(key, campaign): _masked(item, campaign) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, campaign) for item in value]
    return campaign.redact(value) if isinstance(value, str) else value
