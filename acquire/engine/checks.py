"""Looks for faults that only the campaign and its sources together can show. Nothing is spent."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from acquire.core import values
from acquire.core.errors import InputError, suggest
from acquire.core.hashing import distinct
from acquire.engine.quote import listed
from acquire.engine.scoring.targets import Targets
from acquire.engine.sourcing.market import Market
from acquire.engine.sourcing.survey import file_tables
from acquire.engine.state import State
from acquire.ledger import versions
from acquire.records.columns import WITHHELD
from acquire.records.intake import Origin
from acquire.strategy import find_sampler

NEAR = 0.8  # a value this like another is taken for a slip of the pen
MOST_CLASSES = 100  # a label with more values is taken for a quantity


def check_campaign(state: State) -> list[str]:
    """Raises for a fault, and returns notes on what is only odd."""
    try:
        find_sampler(state.spec.strategy.sampler, state.loaded.folder)
        _check_model(state)
        return [*_check_columns(state), *versions.late_edits(state.ledger, state.terms)]
    except InputError as error:
        raise InputError(f"{state.loaded.name}, {error} Nothing was spent.") from None


def lacking(market: Market) -> str:
    """Says which required groups no source has at all, where that is known."""
    state, tally = market.state, market.tally
    if not all(map(market.survey.knows, state.vendors)):
        return ""
    places = np.flatnonzero(
        (tally.missing > 0) & (tally.have == 0) & ~np.any(list(market.survey.stock.values()), axis=0)
    )
    if not len(places):
        return ""
    seen, hints = values_on_sale(state), []
    for block in state.intake.blocks:
        for choices in block.choices:
            there = sum((found[choices.column] for found in seen.values()), Counter[str]())
            keys = set(map(choices.key, there))
            spare = [text for text in there if choices.key(text) not in choices.numbers]
            for text in (text for text in choices.texts if choices.key(text) not in keys):
                if near := suggest(text, spare, NEAR):
                    problem = f'no source has {choices.column} = "{text}".{near}'
                    raise InputError(f"{state.loaded.name}, {block.place}: {problem} Nothing was spent.")
                hints += [f" {choices.column} is one of: {listed(sorted(there), 10)}."]
    names = listed([tally.names[place] for place in places])
    return f"No source has any of: {names}.{''.join(dict.fromkeys(hints))} Remove what cannot be had, or add a source."


def unfitting_values(state: State) -> list[dict[str, Any]]:
    """For each file and each column of an `each`, the values that fit no group."""
    choices = [choices for block in state.intake.blocks for choices in block.choices]
    found = []
    for origin, columns in values_on_sale(state).items():
        for column, seen in columns.items():
            mine = [each for each in choices if each.column == column]
            odd = {
                text: rows
                for text, rows in seen.most_common()
                if all(each.key(text) not in each.numbers for each in mine)
            }
            found += [{"source": origin.name, "column": column, "values": odd}] if odd else []
    return found


def values_on_sale(state: State) -> dict[Origin, defaultdict[str, Counter[str]]]:
    columns = dict.fromkeys(choices.column for block in state.intake.blocks for choices in block.choices)
    seen: dict[Origin, defaultdict[str, Counter[str]]] = {}
    for origin, file in state.files.items() if columns else ():
        seen[origin] = defaultdict(Counter)
        for table in file_tables(file, origin, state.intake, whole=False):
            for column in columns:
                if name := values.find_column(table.column_names, column):
                    texts, places = distinct(table[name])
                    seen[origin][column].update(
                        dict(zip(texts.to_pylist(), np.bincount(places).tolist(), strict=False))
                    )
    return seen


def _check_model(state: State) -> None:
    spec, folder = state.spec, state.loaded.folder
    for name, source in spec.sources.items():
        needs_model = source.labeller == "model" or source.select != "random"
        if needs_model and spec.model.type in ("command", "manual"):
            raise InputError(
                f'[sources.{name}] labels or chooses with the model, which type = "{spec.model.type}" cannot give.'
            )
        if spec.goal and spec.model.type == "sklearn" and source.kind == "unlabelled" and not source.labelled_later:
            raise InputError(
                f"[sources.{name}] is unlabelled, which a scikit-learn model cannot use. Give it a label_price."
            )
    if spec.goal or any(source.labelled_later for source in spec.sources.values()):
        try:
            spec.model.check(folder)
        except InputError as error:
            raise InputError(f"[model] {error}") from None
    if spec.goal:
        from acquire.engine.scoring.planning import find_planner
        from acquire.training import metrics

        if spec.model.type != "manual":
            metrics.check(spec.goal.metric, folder)
        find_planner(state), Targets(state)
        if spec.strategy.planner == "corrected" and spec.strategy.correction is None:
            raise InputError('[strategy] planner = "corrected" needs a correction, such as 0.02.')
        if state.held.validation_file and len(state.held.held_out) and state.held.held_out.all():
            raise InputError(
                "[data]: every owned record is also in validation, so none could be trained on. Split them."
            )
        if spec.model.type == "sklearn" and not state.held.validation:
            raise InputError(
                "[data]: there are no labelled records to validate on. Give validation, or more owned records."
            )


def _check_file(state: State, origin: Origin, columns: list[str]) -> list[str]:
    spec, data, source = state.spec, state.spec.data, origin.spec
    assert source
    sells_labels = origin.kind == "unlabelled" and origin.labelled_later and not source.labeller
    label = data.label if sells_labels or origin.kind in ("labelled", "synthetic") else None
    for column in filter(None, [*data.id, data.media, state.intake.measure.column, label, *source.values]):
        if not values.find_column(columns, column):
            raise InputError(f'[sources.{origin.name}]: there is no column "{column}".{_way_out(column, columns)}')
    unmatched = state.intake.absent_columns(columns)
    if all(unmatched) and not spec.goal and data.label not in unmatched and len(spec.sources) > 1:
        problem = f'there is no column "{unmatched[0]}", so no record could count.'
        raise InputError(f"[sources.{origin.name}]: {problem}{_way_out(str(unmatched[0]), columns)}")
    held = state.held.validation_file or state.held.owned
    if not held:
        return []
    if label and spec.goal:
        _check_labels(state, origin, label)
    rules = state.intake.rules
    theirs, ours = (set(rules.content_columns(names)) - {data.label} for names in (columns, held.table.column_names))
    if not data.id and not data.media and theirs != ours and not (rules.only and theirs > ours):
        odd = listed(sorted(map(str, theirs ^ ours)))
        return [f"{origin.name} and your own records differ in columns ({odd}), so duplicates need [data] id."]
    absent = sorted(map(str, {*(spec.model.features or ours)} - theirs - {*spec.model.ignore})) if spec.goal else []
    return [f"{origin.name} lacks columns that the model trains on: {listed(absent)}."] * bool(absent)


def _way_out(column: str, columns: list[str]) -> str:
    return suggest(column, columns) or f' Name yours with rename = {{ theirs = "{column}" }}.'


def _check_labels(state: State, origin: Origin, label: str) -> None:
    """A file whose classes are spelt another way would only teach the model wrong answers."""
    validation = state.held.validation
    ours = distinct(validation[label])[0].to_pylist() if validation else []
    if not validation or len(ours) > min(MOST_CLASSES, len(validation) / 3):
        return
    theirs: set[str] = set()
    for table in file_tables(state.files[origin], origin, state.intake, whole=False):
        theirs.update(distinct(table[label if label in table.column_names else WITHHELD])[0].to_pylist())
        if set(map(values.fold, theirs)) & set(map(values.fold, ours)):
            return
    raise InputError(
        f"[sources.{origin.name}]: its labels ({listed(sorted(theirs))}) are none of those that the model is scored "
        f"on ({listed(sorted(ours))}). Map them with values.{label}, or add validation records that have them."
    )


def _check_columns(state: State) -> list[str]:
    data, intake = state.spec.data, state.intake
    files = {origin: intake.columns_of(file.dataset.columns, origin) for origin, file in state.files.items()}
    notes = [note for origin, columns in files.items() for note in _check_file(state, origin, columns)]
    for column, place in intake.named_columns.items():
        without = [origin.name for origin, columns in files.items() if not values.find_column(columns, column)]
        if column == data.label or not without:
            continue
        if len(without) == len(state.spec.sources):
            near = suggest(column, (name for names in files.values() for name in names))
            raise InputError(f'{place}: no source has a column "{column}".{near}')
        notes.append(f'{listed(without)} has no column "{column}", so its records cannot fit {place}.')
    return notes
