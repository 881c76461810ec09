"""The records that a goal's labelling is about: their numbers, their vectors, and the labels that they came with."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa

from acquire.campaign.spec import ANY_LABELLER
from acquire.core import values
from acquire.core.hashing import stable_hash
from acquire.engine.scoring.scores import cache_of, pinned_model
from acquire.ledger.record_store import RECORD
from acquire.records.columns import has_value, visible
from acquire.records.view import View
from acquire.training.task import Task


def to_be_labelled(view: View) -> np.ndarray:
    """Record numbers. Right labels are wanted for every record, so a vendor's labels are checked too."""
    stored, sources = view.stored, view.rules.sources.values()
    if view.spec.wants_right_labels:
        return np.flatnonzero(stored.usable)
    names = [source.name for source in sources if source.spec.labeller == ANY_LABELLER]
    return np.flatnonzero(stored.usable & stored.is_from(*names))


class JobRecords:
    """A row for each owned record that has a label, and then one for each of `numbers`."""

    OWNED = "owned"

    def __init__(self, view: View, numbers: np.ndarray, say: Callable[[str], None] | None) -> None:
        self.view, self.numbers, self.say, self.label = view, numbers, say, view.spec.data.label or ""
        owned = view.owned
        self._owned = pa.table({})
        if owned.owned:
            is_labelled = has_value(owned.owned.table, self.label)
            self._owned = visible(owned.owned.table.filter(owned.counted & ~owned.held_out & is_labelled))
        self.owned, self.size = len(self._owned), len(self._owned) + len(numbers)
        goal = view.spec.goal
        self.key = f"{stable_hash(goal and (goal.metric, goal.target), str(view.spec.budget), self.size):016x}"

    def rows_of(self, records: np.ndarray) -> np.ndarray:
        """-1 for a record that is not among them."""
        places = np.searchsorted(self.numbers, records)
        return np.where(np.append(self.numbers, -1)[places] == records, places + self.owned, -1)

    def read(self, labels: pa.Array | pa.ChunkedArray) -> list[str | None]:
        """As the campaign spells them; None for one that names no class."""
        texts, classes = values.as_text(labels).to_pylist(), self.view.spec.data.listed_classes
        named = {text: text and classes.named_by(text) for text in set(texts)} if classes else None
        return [named[text] for text in texts] if named else texts

    @cached_property
    def given(self) -> dict[str, tuple[np.ndarray, list[str | None]]]:
        """By whose they are: the rows that came with a label, and those labels."""
        stored, rules, found = self.view.stored, self.view.rules, {}
        if self.owned:
            found[self.OWNED] = np.arange(self.owned), self.read(self._owned[self.label])
        for name, source in sorted(rules.sources.items()):
            if source.withholds_labels:
                continue
            tables = [
                rules.rename_and_map(delivered, source).select([RECORD, self.label])  # not as it has been put right
                for _, delivered, _ in stored.scan_both(self._marks, whole=False, only=source)
            ]
            if tables:
                table = values.concat(tables).sort_by(RECORD)
                found[name] = self.rows_of(table[RECORD].to_numpy()), self.read(table[self.label])
        return found

    @cached_property
    def vectors(self) -> np.ndarray | None:
        from acquire.training.vectors import vectors_of

        view, spec = self.view, self.view.spec
        if not spec.data.listed_classes or not len(self.numbers):
            return None
        ours = visible(view.stored.table(self._marks))
        shared = [name for name in self._owned.column_names if name in ours.column_names]
        table = values.concat([self._owned.select(shared), ours]) if self.owned else ours
        task = Task(
            self.label,
            "accuracy",
            exclude=[*spec.data.id, *filter(None, [view.rules.size.column])],
            media=spec.data.media,
            folder=view.campaign.folder,
            seed=spec.seed,
            cache=cache_of(view.campaign.ledger),
            say=self.say,
        )
        return vectors_of(values.typed(table).to_pandas(), pinned_model(view), task)

    @cached_property
    def mean_size(self) -> float:
        """In the campaign's unit, where sizes vary."""
        sizes = [self.view.rules.sizes(table) for _, table in self.view.stored.scan(self._marks, whole=False)]
        return float(np.concatenate(sizes).mean()) if sizes else 1  # type: ignore[arg-type]

    @property
    def _marks(self) -> np.ndarray:
        marks = np.zeros(len(self.view.stored.order), bool)
        marks[self.numbers] = True
        return marks
