"""A reviewer's table: which records it rejects, and why."""

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.errors import InputError, listed, suggest
from acquire.ledger.record_store import RECORD
from acquire.records.columns import PROVENANCE, with_names
from acquire.records.conditions import Condition
from acquire.records.view import View

REJECTS = {"reject", "rejected", "fail", "failed", "bad"}
ACCEPTS = {"accept", "accepted", "approve", "approved", "pass", "passed", "good", "ok", "keep"}
YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "1", "0"}
_UNCHANGED = "Nothing was changed."


class ReviewFile:
    """Each row names a record by its id or its `_record`, and may have a `reason`."""

    def __init__(self, table: pa.Table, view: View, where: str | None) -> None:
        """Without `where` to choose among the rows, every row is rejected unless a column says to accept it."""
        self.view, self.rules = view, view.rules
        renamed = {their: ours for each in view.rules.sources.values() for their, ours in each.spec.rename.items()}
        names = table.column_names
        for their, ours in renamed.items():
            if not values.find_column(names, ours) and (name := values.find_column(names, their)):
                names[names.index(name)] = ours
        table = with_names(table, [self.rules.names.unify(name) for name in names])
        self.has_ids = bool(self.rules.data.id) and set(self.rules.data.id) <= set(table.column_names)
        if not self.has_ids and RECORD not in table.column_names:
            wanted = " or ".join(filter(None, [" and ".join(self.rules.data.id), RECORD]))
            raise InputError(f"The reviewer's file needs {wanted}, but has {listed(table.column_names)}. {_UNCHANGED}")
        self.table = table.filter(self._verdicts(table) if where is None else self._fitting(table, where))

    def match(self, wanted: np.ndarray) -> dict[int, str | None]:
        """Those of the `wanted` records that the rows name, each with its reason. A row that names none is an error."""
        reasons, found = self._texts("reason"), dict[int, str | None]()
        rows_of: dict[tuple[int | None, ...], list[int]] = {}
        for row, key in enumerate(self._keys(self.table)):
            rows_of.setdefault(key, []).append(row)
        sources, sources_of = self._texts("_source"), dict[int, set[str]]()
        for source, table in self.view.stored.scan(wanted, whole=False):
            for record, key in zip(table[RECORD].to_pylist(), self._keys(table), strict=True):
                for row in rows_of.get(key, ()):
                    if (sources[row] or source.name).partition("/")[0] == source.name.partition("/")[0]:
                        found[record] = reasons[row]
                        sources_of.setdefault(row, set()).add(source.name)
        if unknown := [self._name(row) for row in range(len(self.table)) if row not in sources_of]:
            raise InputError(f"The reviewer's file lists records that were not bought: {listed(unknown)}. {_UNCHANGED}")
        for row, names in sources_of.items():
            if len(names) > 1 and names & set(self.rules.identity.scoped.values()):
                raise InputError(
                    f"{self._name(row)} is a different record in each of {listed(sorted(names))}. "
                    f"Add a column _source, or give --order too. {_UNCHANGED}"
                )
        return found

    def _keys(self, table: pa.Table) -> list[tuple[int | None, ...]]:
        """Where the file has both, a record's number and its id must agree."""
        parts = []
        if RECORD in self.table.column_names:
            parts.append(values.as_numbers(table[RECORD], RECORD, strict=False).to_pylist())
        if self.has_ids:
            parts.append([each or None for each in self.rules.identity.ids(table).tolist()])
        return list(zip(*parts, strict=True))

    def _name(self, row: int) -> str:
        columns = self.rules.data.id if self.has_ids else [RECORD]
        return ", ".join(f'{name} = "{values.as_text(self.table[name][row : row + 1])[0]}"' for name in columns)

    def _texts(self, column: str) -> list[str | None]:
        name = values.find_column(self.table.column_names, column)
        texts = values.as_text(self.table[name]).to_pylist() if name else [None] * len(self.table)
        return [(text and text.strip()) or None for text in texts]

    def _fitting(self, table: pa.Table, where: str) -> np.ndarray:
        condition = Condition(where, "reject")
        for name in condition.columns:
            if not values.find_column(table.column_names, name):
                near = suggest(name, table.column_names)
                raise InputError(f'The reviewer\'s file has no column "{name}".{near} {_UNCHANGED}')
        return condition.fits(table)

    def _verdicts(self, table: pa.Table) -> np.ndarray:
        """A file may list the good records too. Then a column that the reviewer has added tells them apart."""
        stored = self.view.stored
        own = [
            name for each in stored.store.tables for name in self.rules.our_names(each.names, stored.source_of(each))
        ]
        added = {
            name: [values.fold(text or "") for text in values.as_text(table[name]).to_pylist()]
            for name in table.column_names
            if name not in (*own, *PROVENANCE, self.rules.data.label)
        }
        for words in added.values():
            if any(words) and set(words) <= REJECTS | ACCEPTS | {""}:
                return np.isin(words, list(REJECTS))
        for name, words in added.items():
            is_yes_or_no = len(set(words)) == 2 and set(words) <= YES_OR_NO
            has_verdicts = is_yes_or_no or not ACCEPTS.isdisjoint(words)
            if has_verdicts or (any(words) and not all(words)):
                example = f"{name} = '{max(words)}'" if has_verdicts else f"{name} != ''"
                raise InputError(
                    f'The column "{name}" seems to mark only some of the rows. Say which to reject, as with '
                    f'--where "{example}", or --where true for all. {_UNCHANGED}'
                )
        return np.ones(len(table), bool)
