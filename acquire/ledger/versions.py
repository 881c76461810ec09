"""Keeps each version of the campaign file, and refuses an edit that would falsify the past."""

import json
from typing import Any

from acquire.campaign.spec import Loaded
from acquire.core.errors import InputError
from acquire.ledger.store import Ledger, now

Terms = dict[str, Any]  # seed, id, id_scope, media, owned, validation, model; and sources, by name
_FIXED = {"seed": "seed", "id": "[data] id", "media": "[data] media"}


def last_terms(ledger: Ledger) -> Terms:
    return json.loads(ledger.value("SELECT terms FROM versions ORDER BY version DESC") or "{}")


def unchanged_version(ledger: Ledger, loaded: Loaded, terms: Terms) -> int | None:
    """The latest version's number, if the campaign and its files are still just that."""
    last = ledger.rows("SELECT version, text, terms FROM versions ORDER BY version DESC LIMIT 1")
    return next((version for version, text, was in last if (text, json.loads(was)) == (loaded.text, terms)), None)


def save_version(ledger: Ledger, loaded: Loaded, terms: Terms) -> int:
    if (version := unchanged_version(ledger, loaded, terms)) is None:
        version = ledger.value("SELECT coalesce(max(version), 0) + 1 FROM versions")
        ledger.insert("versions", (version, now(), loaded.text, json.dumps(terms)))
    return version


def refuse_false_edits(ledger: Ledger, loaded: Loaded, terms: Terms) -> None:
    used = {origin for (origin,) in ledger.rows("SELECT DISTINCT origin FROM orders WHERE state != 'refused'")}
    if not used:
        return
    history = [json.loads(was) for (was,) in ledger.rows("SELECT terms FROM versions ORDER BY version")]
    before, undo = history[-1], "Change it back, or start a campaign under another file name. Nothing was spent."
    for key, place in _FIXED.items():
        if before[key] != terms[key]:
            was, new = json.dumps(before[key]), json.dumps(terms[key])
            raise InputError(f"{loaded.name}: {place} was {was} when records were bought, and is now {new}. {undo}")
    if before["owned"] not in (None, terms["owned"]):
        raise InputError(
            f"{loaded.name}, [data] owned: its rows have changed since records were bought. Restore them, and add "
            "any new rows as a source with price = 0. Nothing was spent."
        )
    if (before["id_scope"], terms["id_scope"]) == ("source", "campaign"):
        raise InputError(f'{loaded.name}: [data] id_scope was "source" when records were bought. {undo}')
    bought = {name: source for was in history for name, source in was["sources"].items() if name in used}
    for name, source in terms["sources"].items():
        _refuse_changed_source(f"{loaded.name}, [sources.{name}]", bought.get(name, source), source, undo)
        for old, was in bought.items():
            if name not in bought and old not in terms["sources"] and source["rows"] and source["rows"] == was["rows"]:
                raise InputError(
                    f'{loaded.name}, [sources.{name}]: records of this file were bought as "{old}", and would be '
                    "bought again under a new name. Keep the old name. Nothing was spent."
                )


def late_edits(ledger: Ledger, terms: Terms) -> list[str]:
    """Notes on edits that a user might expect to reach the records already bought."""
    before = last_terms(ledger).get("sources", {})
    used = [name for (name,) in ledger.rows("SELECT DISTINCT origin FROM orders WHERE delivered > 0 ORDER BY ALL")]
    return [
        f"The new rename, values or accept apply to what {name} delivers from now on, not to what it has delivered."
        for name in used
        if name in before and name in terms["sources"] and before[name]["intake"] != terms["sources"][name]["intake"]
    ]


def _refuse_changed_source(place: str, was: Terms, source: Terms, undo: str) -> None:
    if was["rows"] != source["rows"]:
        raise InputError(
            f"{place}: the file has changed since records were bought from it, so its rows could be bought twice. "
            "Restore it, and add any new rows as a source of their own. Nothing was spent."
        )
    for key in ("split_by", "replace", "kind", "labelled_later"):
        if was[key] != source[key]:
            name = "label_price" if key == "labelled_later" else key
            raise InputError(f"{place}: {name} has changed since records were bought. {undo}")
