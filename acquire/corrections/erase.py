"""Removes a person's records for good, from the ledger and from every file that acquire wrote beside it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.campaign.spec import ConnectorSpec
from acquire.core import values
from acquire.core.errors import InputError, error_context, suggest
from acquire.engine.scoring import manual
from acquire.engine.scoring.scorer import cache_of
from acquire.ledger import erasure
from acquire.ledger.facts import Outcome
from acquire.ledger.record_store import RECORD
from acquire.records.columns import visible, with_column, without_reserved_names
from acquire.records.conditions import Condition
from acquire.records.identity import OWNED
from acquire.records.open_ledger import OpenLedger
from acquire.records.rules import SourceRules
from acquire.sources.base import Source
from acquire.vendors.connect import connector_class, open_connector

SHORTEST_ID, SHORTEST_TEXT = 3, 6  # by which a message or a reply is taken to mention a record


@dataclass(frozen=True)
class Erasure:
    records: np.ndarray  # their numbers
    owned: int  # how many more are in the user's own files
    hashes: pa.Table  # by which each is known again, with its source
    words: set[str]  # that nothing but these records had
    sources: list[str]


def find(opened: OpenLedger, where: str) -> Erasure:
    """The records that fit the condition, and every other copy of them."""
    rules, condition, columns = opened.view.rules, Condition(where, "erase"), set[str]()
    marked: dict[str, list[np.ndarray]] = {}
    words = {text.replace("''", "'") for text in re.findall(r"'((?:[^']|'')*)'", where) if len(text) >= SHORTEST_TEXT}
    for source, delivered, table in _everything(opened):
        table = with_column(table, "_source", pa.repeat(source.name, len(table)))
        columns.update(table.column_names)
        if (fits := condition.fits(table, dates=source.dates)).any():
            marked.setdefault(source.name, []).append(rules.erasure_hashes(delivered, table, source)[:, fits].ravel())
    for name in condition.columns:
        if not values.find_column(columns, name):
            raise InputError(f'No record has a column "{name}".{suggest(name, columns)} Nothing was erased.')
    records, owned, hashes, texts, others = [np.zeros(0, np.int64)], 0, [], set[str](), []
    for source, delivered, table in _everything(opened) if marked else ():
        wanted = np.concatenate(
            [each for name, found in marked.items() for each in found if rules.identity.share_ids(name, source.name)]
            or [np.zeros(0, np.uint64)]
        )
        found, fits = rules.erasure_hashes(delivered, table, source), rules.has_hash(delivered, table, source, wanted)
        records += [table[RECORD].to_numpy()[fits]] if source.number > OWNED else []
        owned += int(fits.sum()) * (source.number <= OWNED)
        hashes += [(source.name, each) for each in found[:, fits].ravel().tolist() if each]
        ids = (values.as_text(table[name].filter(fits)) for name in rules.data.id if name in table.column_names)
        words.update(text for column in ids for text in column.to_pylist() if text and len(text) >= SHORTEST_ID)
        texts.update(
            text
            for column in _texts(delivered.filter(fits))
            for text in column.to_pylist()
            if text and len(text) >= SHORTEST_TEXT
        )
        others += [pc.unique(column) for column in _texts(delivered.filter(~fits))]
    for column in others if texts else ():
        texts -= set(column.filter(pc.is_in(column, pa.array(texts, pa.string()))).to_pylist())
    listed = pa.table(
        [[name for name, _ in hashes], pa.array([each for _, each in hashes], pa.uint64())], ["origin", "hash"]
    )
    return Erasure(
        np.concatenate(records), owned, listed, words | texts, list(dict.fromkeys(name for name, _ in hashes))
    )


def erase(opened: OpenLedger, found: Erasure) -> list[str]:
    """The files go first, so that after a kill the same command finds the records again. Returns notes for the user."""
    ledger, notes = opened.facts.ledger, _erase_order_files(opened, found)
    if found.sources:
        shutil.rmtree(cache_of(ledger.path), ignore_errors=True)
        for file in manual.folder_of(ledger.path).glob("*.csv"):
            if file.name != manual.LIST:
                file.unlink()
    pattern = re.compile("|".join(rf"(?<!\w){re.escape(word)}(?!\w)" for word in found.words) or "(?!)", re.IGNORECASE)
    erasure.delete_records(
        ledger, opened.view.stored.store, found.records, found.hashes, lambda text: bool(pattern.search(text))
    )
    return notes


def _everything(opened: OpenLedger) -> Iterator[tuple[SourceRules, pa.Table, pa.Table]]:
    view = opened.view
    for number, batch in view.owned.batches.items():
        yield view.owned.sources[number], batch.table, batch.table
    yield from view.stored.scan_both(~np.isin(view.stored.outcome, (Outcome.IN_DOUBT, Outcome.ERASED)))


def _texts(table: pa.Table) -> list[pa.ChunkedArray]:
    return [column for column in visible(table).columns if column.type == pa.string()]


def _erase_order_files(opened: OpenLedger, found: Erasure) -> list[str]:
    """Each connector knows the files that it keeps for an order."""
    view, requests, notes = opened.view, opened.facts.label_requests(), []
    numbers = {
        *view.stored.order[found.records].tolist(),
        *requests["order"].to_numpy()[np.isin(requests["record"], found.records)].tolist(),
    }
    keys: dict[tuple[SourceRules, str], list[str]] = {}
    for order in (opened.facts.orders[number] for number in sorted(numbers)):
        keys.setdefault((view.rules.sources[order.origin], order.source), []).append(order.order_id)
    for (source, name), orders in keys.items():
        terms = source.spec.labeller if name == f"{source.name}/labels" else None if source.is_file else source.spec
        if source.is_gone and not source.is_file:
            notes.append(
                f"{source.name} is no longer in the campaign file, so any order folders of its were left as they are."
            )
        elif isinstance(terms, ConnectorSpec) and _keeps_files(terms, opened):
            with ExitStack() as stack, error_context(f"[sources.{source.name}]"):
                connector = open_connector(terms, name, opened, stack)
                for key in orders:
                    connector.call(connector.source.erase, key, partial(_is_erased, source, found, opened))
    return notes


def _keeps_files(terms: ConnectorSpec, opened: OpenLedger) -> bool:
    return connector_class(terms, opened.campaign.folder)[1].erase is not Source.erase


def _is_erased(source: SourceRules, found: Erasure, opened: OpenLedger, table: pa.Table) -> list[bool]:
    if RECORD in table.column_names:
        return np.isin(np.asarray(values.as_numbers(table[RECORD], RECORD, strict=False)), found.records).tolist()
    rules, delivered = opened.view.rules, without_reserved_names(table)
    return rules.has_hash(
        delivered, rules.rename_and_map(delivered, source), source, found.hashes["hash"].to_numpy()
    ).tolist()
