"""A user's SQL, which can read the ledger and do nothing else."""

from pathlib import Path
from typing import Any

import duckdb

from acquire.core.errors import InputError
from acquire.ledger.store import reading


def run_query(path: Path, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    with reading(path) as ledger:
        try:
            statements = ledger.database.extract_statements(sql)
            if len(statements) != 1 or str(statements[0].type).rpartition(".")[2] not in ("SELECT", "EXPLAIN"):
                raise InputError("The ledger is read-only: give one SELECT. `SHOW TABLES` lists what there is.")
            ledger.database.execute("SET enable_external_access = false")
            rows = ledger.database.execute(sql).fetchall()
        except duckdb.Error as error:
            raise InputError(f"The query failed: {error}") from None
        return [column[0] for column in ledger.database.description], rows
