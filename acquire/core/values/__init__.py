"""What the cells of a table mean: as text, as numbers, as dates, and beside other tables' cells."""

from acquire.core.values.dates import as_dates
from acquire.core.values.join import common_schema, concat, conform
from acquire.core.values.labels import spell_like
from acquire.core.values.missing import is_missing
from acquire.core.values.nested import to_python
from acquire.core.values.numbers import as_numbers, check_ids, typed
from acquire.core.values.records import to_table
from acquire.core.values.text import as_key, as_text, find_column, fold, plain_ids

__all__ = [
    "as_dates",
    "as_key",
    "as_numbers",
    "as_text",
    "check_ids",
    "common_schema",
    "concat",
    "conform",
    "find_column",
    "fold",
    "is_missing",
    "plain_ids",
    "spell_like",
    "to_python",
    "to_table",
    "typed",
]
