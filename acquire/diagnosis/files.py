"""Looks for faults that only the campaign and its files together can show. Nothing is spent."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from acquire.core import values
from acquire.core.errors import Faults, InputError, listed, suggest
from acquire.core.hashing import distinct
from acquire.core.terminal import with_counts
from acquire.ledger.facts import REJECTIONS, Outcome
from acquire.records import numbering, spelling
from acquire.records.column_names import describe_absent, likely_column
from acquire.records.columns import WITHHELD
from acquire.records.identity import OWNED, VALIDATION
from acquire.records.rules import SourceRules
from acquire.records.view import View
from acquire.vendors.file_columns import our_columns
from acquire.vendors.files import FileOverlap, FileStock

MOST_CLASSES = 100  # a label with more values is taken for a quantity


def check_files(stocks: list[FileStock], overlap: FileOverlap, view: View, faults: Faults) -> list[str]:
    """Adds to the faults, and returns notes on what is only odd."""
    notes = [note for stock in stocks for note in _odd_things(stock, view)]
    notes += _check_named_columns(stocks, view, faults)
    for stock in stocks if view.spec.goal else ():
        with faults.gathering():
            _check_labels(stock, view)
    if numbering.is_watched(view.rules):
        faults += _numbering_faults(stocks, overlap, view)
    return notes + _check_values(stocks, view, faults)


def _check_named_columns(stocks: list[FileStock], view: View, faults: Faults) -> list[str]:
    """A column of a requirement or condition is a fault if no source has it, and a note if only some lack it."""
    columns = {stock.source: our_columns(stock.file.dataset.columns, stock.source, view) for stock in stocks}
    everywhere, notes = [name for names in columns.values() for name in names], []
    named = {column: place for column, place in view.rules.named_columns.items() if column != view.spec.data.label}
    for column, place in named.items():
        if len(stocks) == len(view.spec.sources) and not values.find_column(everywhere, column):
            near = suggest(column, everywhere) or suggest(column, filter(None, [likely_column(column, everywhere)]), 0)
            faults.append(f'{place}: no source has a column "{column}".{near}')
    for source, names in columns.items():
        if absent := [column for column in named if not values.find_column(names, column)]:
            lack = describe_absent(absent, names, source)
            notes.append(f"The records of {source.name} cannot fit {named[absent[0]]}: it has {lack}.")
    return notes


def describe_rejections(outcomes: np.ndarray, view: View, source: SourceRules | None = None) -> dict[str, int]:
    """From counts by `Outcome`: each reason for which records were rejected, with how many."""
    data = view.spec.data
    conditions = filter(None, [data.accept, source and source.spec.accept])
    reasons = {
        Outcome.NO_ID: f"no {' or '.join(data.id)}",
        Outcome.NO_LABEL: f"no {data.label}",
        Outcome.NO_SIZE: f"no {data.size}",
        Outcome.NO_MEDIA: f"the file in {data.media} cannot be read",
        Outcome.NOT_ACCEPTED: " or ".join(f"not {condition}" for condition in conditions) or "not accepted",
        Outcome.WITHDRAWN: "withdrew or did not finish",
        Outcome.REVIEWED: "rejected on review",
        Outcome.OFF_SPEC: "not of the group that was ordered",
        Outcome.OVER_LIMIT: f"over the most for one {' or '.join(data.most_per)}",
    }
    return {reasons[outcome]: int(outcomes[outcome]) for outcome in REJECTIONS if outcomes[outcome]}


def _odd_things(stock: FileStock, view: View) -> Iterator[str]:
    spec, data, source, identity = view.spec, view.spec.data, stock.source, view.rules.identity
    if 2 * stock.faults[REJECTIONS].sum() > stock.faults.sum():
        reasons = with_counts(describe_rejections(stock.faults, view, source))
        yield f"Most rows of {source.name} would be paid for and rejected: {reasons}."
    elif unreadable := stock.faults[Outcome.NO_MEDIA]:
        yield f"{unreadable:,} of {source.name}'s media files cannot be read. They would be paid for and rejected."
    elif withdrawn := stock.faults[Outcome.WITHDRAWN]:
        yield f"{withdrawn:,} of {source.name}'s people withdrew or did not finish. They are not counted or exported."
    if not (owned := view.owned.batches.get(VALIDATION) or view.owned.owned):
        return
    names = (view.rules.our_names(stock.file.dataset.columns, source), owned.table.column_names)
    theirs, ours = (set(identity.content_columns(each)) - {data.label} for each in names)
    absent = sorted(map(str, {*(spec.model.features or ours)} - theirs - {*spec.model.ignore})) if spec.goal else []
    if not data.id and not data.media and theirs != ours and not (identity.only and theirs > ours):
        odd = listed(sorted(map(str, theirs ^ ours)))
        yield f"{source.name} and your own records differ in columns ({odd}), so duplicates need [data] id."
    elif absent:
        yield f"{source.name} lacks columns that the model trains on: {listed(absent)}."


def _check_values(stocks: list[FileStock], view: View, faults: Faults) -> list[str]:
    """A required value that a file lacks, while it has one much like it. Only a file with an empty group is read."""
    sets = [each for each in view.rules.sets if each.listed]
    if all(stock.stock[:, each.start : each.stop].any(axis=0).all() for stock in stocks for each in sets):
        return []
    seen = {source.name: arrivals.values for source, arrivals in view.arrivals.items()} | view.owned_values()
    seen |= {stock.source.name: stock.values() for stock in stocks}
    checked, notes = {stock.source.name for stock in stocks if stock.source.spec.trial}, []
    misses = [miss for miss in spelling.near_misses(sets, seen) if miss.source in checked]
    are_all_files = len(stocks) == len(view.spec.sources)
    for name in dict.fromkeys(miss.source for miss in misses):
        first, *_ = mine = sorted((miss for miss in misses if miss.source == name), key=lambda miss: miss.is_elsewhere)
        fix = spelling.values_advice(mine, view.rules.sources[name])
        if first.is_elsewhere or not are_all_files:
            found = f'{name} has {first.column} = "{first.came}", and no "{first.required}"'
            notes.append(f"{found}. If they are the same, {fix}.")
        else:
            problem = f'{first.place}: no source has {first.column} = "{first.required}". Did you mean "{first.came}"?'
            if not any(fault.startswith(problem) for fault in faults):
                faults.append(f"{problem} Correct the requirement, or {fix}.")
    return notes + list(spelling.unread_bands(sets, seen))


def _check_labels(stock: FileStock, view: View) -> None:
    """A file whose classes are spelt another way would only teach the model wrong answers."""
    validation, label, source = view.owned.validation, view.spec.data.label, stock.source
    if not validation or not label or pa.types.is_nested(validation[label].type):
        return
    if (
        len(ours := distinct(validation[label])[0].to_pylist()) > min(MOST_CLASSES, len(validation) / 3)
        or source.spec.labeller
    ):
        return
    theirs: set[str] = set()
    has_ours = False
    for _, table in stock.tables(whole=False):
        if not (name := values.find_column(table.column_names, WITHHELD if source.withholds_labels else label)):
            return
        respelt = distinct(values.spell_like(table[name], validation[label]))[0].to_pylist()
        has_ours = has_ours or not set(map(values.fold, ours)).isdisjoint(map(values.fold, filter(None, respelt)))
        theirs.update(filter(None, distinct(table[name])[0].to_pylist()))
    if not has_ours:
        raise InputError(
            f"[sources.{source.name}]: its labels ({listed(sorted(theirs))}) are none of those that the model is "
            f"scored on ({listed(sorted(ours))}). Map them with values.{label}, or add validation records with them."
        )
    if source.spec.trial and _are_numbered_otherwise(theirs, set(ours)):
        mapping = dict(zip(sorted(theirs, key=int), sorted(ours, key=int), strict=True))
        raise InputError(
            f"[sources.{source.name}]: it numbers its classes from {min(mapping, key=int)}, and you from "
            f"{min(ours, key=int)}. If they are the same classes, "
            f"{spelling.line_advice('values', source.spec.values | {label: mapping}, source)}. If not, set "
            "trial = false."
        )


def _are_numbered_otherwise(theirs: set[str], ours: set[str]) -> bool:
    """Whether as many classes are counted from 0 on one side, and from 1 on the other."""
    from_0, from_1 = ({str(number + start) for number in range(len(ours))} for start in (0, 1))
    return len(ours) > 1 and (theirs, ours) in ((from_0, from_1), (from_1, from_0))


def _numbering_faults(stocks: list[FileStock], overlap: FileOverlap, view: View) -> Iterator[str]:
    """Files whose ids mean other records elsewhere. One that also shares records is never told to scope its ids."""
    pairs = dict(_compare_ids(stocks, overlap, view))
    sharing = {place for pair, found in pairs.items() if found.count and not found.differences for place in pair}
    files = {_place_of(stock.source): stock for stock in stocks}
    clashes = {pair: found for pair, found in pairs.items() if found.differences}
    while clashes:
        times = Counter(place for pair in clashes for place in pair if place in files and place not in sharing)
        place = max(times, key=times.__getitem__, default="")
        pair = next(pair for pair in clashes if not place or place in pair)
        whole = [values.concat(table for _, table in files[each].tables(whole=True)) for each in pair if each in files]
        problem = clashes[pair].describe(*pair)
        if len(whole) == 2 and (better := numbering.better_id(whole[0], whole[1], view.spec.data.id)):
            yield f'{problem} By "{better}" some of their records are the same, so set [data] id = "{better}".'
            return
        if not place:
            yield f"{problem} Each also shares records with another source. Choose another id, or exclude one of them."
        else:
            yield f'{problem} If it numbers its own rows, add to {place}: id_scope = "source". {numbering.IF_THE_SAME}'
        clashes = {other: found for other, found in clashes.items() if other != pair and place not in other}


def _compare_ids(
    stocks: list[FileStock], overlap: FileOverlap, view: View
) -> Iterator[tuple[tuple[str, str], numbering.SharedIds]]:
    """Each file beside each other file, and beside each holder of records, that has some of its ids."""
    rules, samples = view.rules, dict[str, pa.Table]()
    shared = {stock: keys for stock, keys, _ in overlap.copies}
    for stock in stocks:
        owners = sorted(set(np.flatnonzero(np.bincount(stock.owner)).tolist()) - {0, stock.source.number})
        mine = shared.get(stock, stock.keys[:0])
        wanted = [np.intersect1d(mine, keys) for other, keys in shared.items() if other is not stock]
        wanted += [stock.keys[stock.owner == owner] for owner in owners]
        if len(keys := np.concatenate([mine[:0], *(each[: numbering.SAMPLE] for each in wanted)])):
            rows = numbering.rows_with(keys, (table for _, table in stock.tables(whole=True)), rules)
            for other, theirs in {**samples, **dict(records_of(owner, keys, view) for owner in owners)}.items():
                yield (_place_of(stock.source), other), numbering.compare_records(rows, theirs, rules)
            samples[_place_of(stock.source)] = rows


def _place_of(source: SourceRules) -> str:
    return f"[sources.{source.name}]"


def records_of(owner: int, keys: np.ndarray, view: View) -> tuple[str, pa.Table]:
    """The place in the campaign file of this owner of records, and those of its records that have these ids."""
    if owner <= OWNED:
        return f"[data] {view.owned.sources[owner].name}", view.owned.batches[owner].table
    source = next(source for source in view.rules.sources.values() if source.number == owner)
    tables = (table for _, table in view.stored.scan(view.stored.usable, only=source))
    return _place_of(source), numbering.rows_with(keys, tables, view.rules)
