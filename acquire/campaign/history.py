"""What the earlier versions of a campaign file say of its sources and labellers: which were renamed or are gone."""

import json
import tomllib
from collections.abc import Sequence
from typing import Any

from acquire.campaign.spec import ANY_LABELLER, OWN_RECORDS, LabellerSpec, SourceSpec, all_sources

_READING_KEYS = (
    *("kind", "pool", "label_price", "threshold", "rename", "values", "exclude", "id_scope"),
    *("accept", "licence", "expires"),
)
_ANSWER_KEYS = ("price", "trusted", "exclude", "values")


class SourceHistory:
    """A source that vanishes as another with the same connector and settings appears has been renamed."""

    def __init__(self, texts: Sequence[str]) -> None:
        """`texts` are the versions, oldest first and today's last."""
        self.entries: dict[str, dict[str, Any]] = {}  # the last entry of each source, under its last name
        self.renamed: dict[str, str] = {}  # from each earlier name to the last
        for text in texts:
            keys, before = _keys(text), dict(self.entries)
            self._add(all_sources(keys) | keys.get("labellers", {}))
            self._follow_own_labellers(before, keys.get("labellers", {}))

    def todays_name(self, name: str) -> str:
        """Also for a part or labeller of a source, which is named `SOURCE/part`."""
        if name in self.renamed:
            return self.renamed[name]
        for old, new in self.renamed.items():
            if name.startswith(f"{old}/"):
                return new + name.removeprefix(old)
        return name

    def settings(self, name: str) -> dict[str, Any]:
        return _settings(self.entries[name])

    def last_spec(self, name: str) -> SourceSpec:
        """Enough of a source's last entry to read its records."""
        entry = self.entries.get(name, {})
        keys = {key: entry[key] for key in _READING_KEYS if entry.get(key) is not None}
        if entry.get("labeller") == ANY_LABELLER:
            keys["labeller"] = ANY_LABELLER
        return SourceSpec.model_validate(keys | {"price": 0, "type": entry.get("type", "file")})

    def last_labeller(self, name: str) -> LabellerSpec:
        """Enough of a labeller's last entry to read its answers."""
        entry = self.entries.get(name, {})
        return LabellerSpec.model_validate({key: entry[key] for key in _ANSWER_KEYS if entry.get(key) is not None})

    def _add(self, sources: dict[str, dict[str, Any]]) -> None:
        self.reused: dict[str, str] = {}  # the names that this version takes from a renamed source, with its new one
        for name, entry in sources.items():
            is_table = str(entry.get("path")).startswith("<")  # one DataFrame cannot be told from another
            is_new = name not in self.entries and not is_table
            if is_new and (old := _likest(entry, {n: was for n, was in self.entries.items() if n not in sources})):
                del self.entries[old]
                self.renamed = {was: name if now == old else now for was, now in self.renamed.items()} | {old: name}
            if (heir := self.renamed.pop(name, name)) != name:
                self.reused[name] = heir
            self.entries[name] = entry

    def _follow_own_labellers(self, before: dict[str, dict[str, Any]], labellers: dict[str, dict[str, Any]]) -> None:
        """A source's own labeller that is moved to `[labellers]` takes its answers along."""
        for old, entry in before.items():
            source = self.todays_name(old)
            names = {source, *(was for was, now in self.renamed.items() if now == source)} - {OWN_RECORDS}
            if isinstance(self.entries[source].get("labeller"), dict):
                for name in names:
                    self.renamed.pop(f"{name}/labels", None)
            elif isinstance(entry.get("labeller"), dict):
                heir = _likest(entry["labeller"] | {"price": entry.get("label_price")}, labellers)
                if not heir and source == OWN_RECORDS:  # its answers must not pass for the user's own labels
                    heir = f"labeller of {old}"
                if heir:
                    self.renamed |= {f"{name}/labels": heir for name in names}


def _keys(text: str) -> dict[str, Any]:
    """A campaign from Python is kept as JSON."""
    return json.JSONDecoder().raw_decode(text)[0] if text.startswith("{") else tomllib.loads(text)


def _likest(entry: dict[str, Any], others: dict[str, dict[str, Any]]) -> str | None:
    """Of those with its connector and settings, the one that shares most of its other keys."""
    alike = [name for name, other in others.items() if _settings(other) == _settings(entry)]
    if str(entry.get("type")).startswith("<"):  # objects of one class look the same, but an expert is no renamed LLM
        alike = [name for name in alike if bool(others[name].get("trusted")) == bool(entry.get("trusted"))]
    return max(alike, key=lambda name: sum(others[name].get(key) == entry[key] for key in entry), default=None)


def _settings(entry: dict[str, Any]) -> dict[str, Any]:
    """What goes to the connector."""
    ours = {*SourceSpec.model_fields, *LabellerSpec.model_fields} - {"type"}
    return {"type": "file"} | {key: value for key, value in entry.items() if key not in ours}
