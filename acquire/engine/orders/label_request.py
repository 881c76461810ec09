"""An open order for answers: which records it asked about, and what is new in a reply."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.errors import InputError
from acquire.ledger.facts import OrderRow, Outcome
from acquire.ledger.record_store import RECORD
from acquire.records.columns import has_value
from acquire.records.rules import RecordRules
from acquire.records.stored import StoredRecords


@dataclass(frozen=True)
class NewAnswers:
    records: list[int]
    workers: list[str | None]
    texts: pa.Array | pa.ChunkedArray
    confidence: np.ndarray
    errors: dict[int, str]  # by record, why it cannot be labelled
    billed: list[int]  # the record of each answer that is to be paid for


class LabelRequest:
    def __init__(self, order: OrderRow, records: pa.Table, asked: list[int] | None = None) -> None:
        """`asked` has the numbers of its records, where some may have been erased since, and are not in `records`."""
        self.order, self.records, self.numbers = order, records, records[RECORD].to_pylist()
        self.asked = Counter(self.numbers if asked is None else asked)
        self.have: Counter[tuple[int, str | None]] = Counter()  # the answers so far, by record and worker
        self.failed: set[int] = set()

    @classmethod
    def from_facts(cls, order: OrderRow, stored: StoredRecords) -> "LabelRequest":
        asked, failed = stored.facts.records_asked(order.number)
        numbers = np.array([number for number in asked if stored.outcome[number] != Outcome.ERASED], np.int64)
        request = cls(order, stored.for_labeller(numbers), asked)
        answers = stored.answers.table.filter(stored.answers.order == order.number)
        request.have.update(zip(answers["record"].to_pylist(), answers["worker"].to_pylist(), strict=True))
        request.failed.update(failed)
        return request

    def read(self, reply: pa.Table, rules: RecordRules) -> NewAnswers:
        """A reply has all that was delivered so far. A worker's first answer for a record is the one that counts.

        Answers beyond those that were asked for are kept if they name their workers, and are not paid for.
        """
        column = self._label_column(reply)
        numbers, workers = _numbers(reply, RECORD).tolist(), _texts(reply, "worker").to_pylist()
        seen, rows, kept = Counter[tuple[int, str | None]](), list[int](), set(self.numbers)
        for row in np.flatnonzero(_is_answer(reply, column, rules)).tolist():
            if numbers[row] not in self.asked:
                continue
            key = int(numbers[row]), workers[row]
            if seen[key] < (1 if workers[row] else self.asked[key[0]]):
                seen[key] += 1
                if seen[key] > self.have[key] and key[0] in kept:
                    rows.append(row)
        answered = _by_record(seen | self.have)
        errors = {
            int(number): error
            for number, error in zip(numbers, _texts(reply, "error").to_pylist(), strict=True)
            if error and number in kept and number not in answered and number not in self.failed
        }
        payable = answered & self.asked
        newest_first = [*(payable - _by_record(self.have)).elements(), *payable.elements()]
        return NewAnswers(
            records=[int(numbers[row]) for row in rows],
            workers=[workers[row] for row in rows],
            texts=_texts(reply, column).take(pa.array(rows, pa.int64())),
            confidence=_numbers(reply, "confidence")[rows],
            errors=errors,
            billed=newest_first[: max(payable.total() - self.order.delivered, 0)],
        )

    def add(self, new: NewAnswers) -> None:
        self.have.update(zip(new.records, new.workers, strict=True))
        self.failed.update(new.errors)

    def sizes(self, records: list[int], rules: RecordRules) -> np.ndarray | None:
        """An erased record is taken to have been of the largest size."""
        if (sizes := rules.sizes(self.records)) is None:
            return None
        by_number = dict(zip(self.numbers, sizes.tolist(), strict=True))
        return np.array([by_number.get(record, np.inf) for record in records])

    def _label_column(self, reply: pa.Table) -> str:
        names = reply.column_names
        column = values.find_column(names, "label") or values.find_column(names, self.order.label_column or "")
        if len(reply) and not (RECORD in names and (column or "error" in names)):
            raise InputError(f'answers need the columns "{RECORD}" and "label", but came with {", ".join(names)}.')
        return column or "label"


def _is_answer(reply: pa.Table, column: str, rules: RecordRules) -> np.ndarray:
    """Where the classes are listed, any text is an answer: "N/A" may be a class. Otherwise it is a mark for none."""
    if not rules.data.listed_classes:
        return has_value(reply, column, rules.known_labels)
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(_texts(reply, column)), "").fill_null(False))


def _by_record(answers: Counter[tuple[int, str | None]]) -> Counter[int]:
    return Counter(record for record, _ in answers.elements())


def _texts(reply: pa.Table, name: str) -> pa.Array | pa.ChunkedArray:
    found = values.find_column(reply.column_names, name)
    return values.as_text(reply[found]) if found else pa.nulls(len(reply), pa.string())


def _numbers(reply: pa.Table, name: str) -> np.ndarray:
    """NaN where there is none."""
    if not (found := values.find_column(reply.column_names, name)):
        return np.full(len(reply), np.nan)
    return np.asarray(values.as_numbers(reply[found], found, strict=False), float)
