"""The one table reader, and its writer: CSV, TSV, JSON Lines, Parquet and Excel, on disk or in object storage."""

from acquire.core.tables.files import fingerprint, list_files
from acquire.core.tables.options import OPTIONS, check_options
from acquire.core.tables.read import read_batches, read_schema, read_table
from acquire.core.tables.write import write_table

__all__ = [
    "OPTIONS",
    "check_options",
    "fingerprint",
    "list_files",
    "read_batches",
    "read_schema",
    "read_table",
    "write_table",
]
