"""An earlier campaign's facts, read as it read them: its records and answers, its erasures and its orders."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from acquire.campaign.history import SourceHistory
from acquire.campaign.spec import CampaignFile, ScoreGoalSpec
from acquire.core.errors import InputError
from acquire.ledger.earlier import in_todays_format
from acquire.ledger.facts import Facts, Outcome
from acquire.ledger.record_store import RECORD
from acquire.records.answers import may_be_paid_in_full
from acquire.records.columns import MEDIA, with_column
from acquire.records.erased import delivered_hashes, identity_hashes, new_marks, renamed
from acquire.records.rules import RecordRules, SourceRules
from acquire.records.stored import StoredRecords


@dataclass(frozen=True)
class EarlierRows:
    """Some records of one of its sources, as they came and under the campaign's names, with their labels."""

    source: SourceRules  # today's, where it is one of today's
    delivered: pa.Table
    table: pa.Table
    is_worth_having: np.ndarray  # usable, real, labelled if it was to be, and not set aside
    is_paid: np.ndarray  # for the record, or for an answer about it
    was_own: bool  # it came from `[data] unlabelled`


class EarlierCampaign:
    def __init__(self, path: Path, rules: RecordRules) -> None:
        """`rules` are today's."""
        self.path, self.rules = path, rules
        with in_todays_format(path) as ledger:
            facts, self.campaign = Facts(ledger), ledger.campaign
            stored = StoredRecords(_for_reading(rules.campaign, facts), facts)
            self.orders, self.history = facts.orders, stored.history
            self.terms = facts.versions[-1].terms if facts.versions else {}
            self.todays_names = same_sources(stored.history, rules)
            self.own_numbering = {*stored.rules.identity.scoped.values()} & {*stored.rules.sources}
            self.rows = self._read_rows(stored)
            self.answers, self.unanswered = _bought_answers(stored), _unanswered(stored)
            self.erased = self._as_todays(facts.erased())
            self.owned, self.validation = (
                [self._with_media(ledger.table(f"FROM {name}"))] if ledger.has_table(name) else []
                for name in ("owned", "validation")
            )
        if len(self.erased) and self.terms["id"] != rules.data.id:
            was = ", ".join(self.terms["id"]) or "not set"
            raise InputError(f"{path} knows the people that it erased by [data] id, which was {was}. Use the same.")

    @property
    def before(self) -> list[Path]:
        """The ledgers that it went on from."""
        return [(self.path.parent / name).resolve() for name in self.terms.get("after", ())]

    def paid_for(self) -> pa.Table:
        """Marks, as those of erased people are, of the records that are not to be bought again."""
        marks, identity = [new_marks("", np.zeros(0, np.uint64))], self.rules.identity
        for rows in self.rows:
            if not rows.was_own:
                hashes = identity_hashes(rows.table, rows.source, identity)
                if not hashes.all():  # a record that came without its id is known by its cells
                    hashes = np.where(hashes, hashes, delivered_hashes(rows.delivered))
                marks.append(new_marks(rows.source.name, hashes[rows.is_paid]))
        marks += [new_marks("owned", identity.ids(table)) for table in (*self.owned, *self.validation)]
        return self._comparable(pa.concat_tables(marks))

    def _read_rows(self, stored: StoredRecords) -> list[EarlierRows]:
        facts, every = stored.facts, np.arange(len(stored.outcome))
        is_paid = (facts.by_record("nanos") > 0) | ~stored.is_unlabelled
        is_paid[facts.label_requests()["record"].to_numpy()] = True
        is_good = stored.usable & ~stored.is_unlabelled & ~np.isin(every, facts.set_aside())
        is_answered, found = np.isin(every, stored.answers.record[stored.answers.is_vote]), []
        for source, delivered, table in stored.scan_both(~np.isin(stored.outcome, (Outcome.IN_DOUBT, Outcome.ERASED))):
            records = table[RECORD].to_numpy()
            is_worth_having = is_good[records] & (source.spec.kind not in ("synthetic", "autolabelled"))
            if source.spec.labelled_later:  # a model's label is no label to go on from
                is_worth_having &= is_answered[records]
            if media := self.rules.data.media:
                table = with_column(table, MEDIA, table[media])
            todays = self.rules.sources.get(self.todays_names.get(source.name, ""), source)
            found.append(EarlierRows(todays, delivered, table, is_worth_having, is_paid[records], source.is_own))
        return found

    def _with_media(self, table: pa.Table) -> pa.Table:
        if not (media := self.rules.data.media) or media not in table.column_names:
            return table
        paths = pa.array([path and str(self.path.parent / path) for path in table[media].to_pylist()], pa.string())
        return with_column(table, media, paths)

    def _as_todays(self, marks: pa.Table) -> pa.Table:
        def todays_name(name: str) -> str:
            return self.todays_names.get(name := self.history.todays_name(name), name)

        return self._comparable(renamed(marks, todays_name))

    def _comparable(self, marks: pa.Table) -> pa.Table:
        """The ids of a source that numbered its own rows mean nothing once it has gone."""
        gone = self.own_numbering - self.todays_names.keys()
        return marks.filter(~np.isin(marks["origin"].to_numpy(), list(gone))) if gone else marks


def same_sources(history: SourceHistory, rules: RecordRules) -> dict[str, str]:
    """Today's name for each source and labeller of another campaign that has the same settings, or name and type."""
    today, found = SourceHistory([rules.campaign.text]), {}
    for name in history.entries:
        settings = history.settings(name)
        alike = [each for each in today.entries if today.settings(each) == settings]
        is_namesake = name in today.entries and today.settings(name)["type"] == settings["type"]
        if alike or is_namesake:
            found[name] = name if name in alike or not alike else alike[0]
    return found


def _bought_answers(stored: StoredRecords) -> pa.Table:
    """Those for today's label column from the entries under `[labellers]`, each with its labeller's name."""
    answers, orders = stored.answers, stored.facts.orders
    names = pa.array([order.source for order in orders], pa.string()).take(answers.order)
    is_named = np.array([order.source == order.origin for order in orders], bool)[answers.order]
    return answers.table.append_column("labeller", names).filter(is_named & answers.is_for_todays_label)


def _unanswered(stored: StoredRecords) -> pa.Table:
    """How many answers are `lacking` from its orders that are open or in doubt, by record and labeller."""
    orders, label, requests = stored.facts.orders, stored.rules.data.label, stored.facts.label_requests()
    is_unsettled = [may_be_paid_in_full(each) and each.label_column == label for each in orders]
    numbers, lacking = requests["order"].to_numpy(), requests["asked"].to_numpy() - requests["answered"].to_numpy()
    names = pa.array([order.source for order in orders], pa.string()).take(numbers)
    table = pa.table({"record": requests["record"], "labeller": names, "lacking": lacking})
    return table.filter(np.array(is_unsettled, bool)[numbers] & (lacking > 0))


def _for_reading(today: CampaignFile, facts: Facts) -> CampaignFile:
    """Today's `[data]`, and no sources, so that each is read by the last entry that the ledger has for it."""
    texts = [version.text for version in facts.versions] or [today.text]
    history = SourceHistory(texts)
    names = {
        history.todays_name(order.source)
        for order in facts.orders
        if order.source == order.origin and order.task == "labels"
    }
    changes: dict[str, object] = {
        "sources": {},
        "labellers": {name: history.last_labeller(name) for name in names},
        "require": [],
        "pools": {},
        "goal": ScoreGoalSpec() if len(facts.consensus()) else None,
    }
    path = facts.ledger.path
    return today.model_copy(
        update={"spec": today.spec.model_copy(update=changes), "text": texts[-1], "ledger": path, "folder": path.parent}
    )
