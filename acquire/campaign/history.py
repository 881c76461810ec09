"""What the earlier versions of a campaign file say of its sources and labellers: which were renamed or are gone."""

import json
import tomllib
from collections.abc import Sequence
from typing import Any

from acquire.campaign.spec import ANY_LABELLER, LabellerSpec, SourceSpec, all_sources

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
            self._add(_sources(text))

    def todays_name(self, name: str) -> str:
        """Also for a part or labeller of a source, which is named `SOURCE/part`."""
        for old, new in self.renamed.items():
            if name == old or name.startswith(f"{old}/"):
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
            gone = (
                old for old, was in self.entries.items() if old not in sources and _settings(was) == _settings(entry)
            )
            if name not in self.entries and not is_table and (old := next(gone, None)):
                del self.entries[old]
                self.renamed = {was: name if now == old else now for was, now in self.renamed.items()} | {old: name}
            if (heir := self.renamed.pop(name, name)) != name:
                self.reused[name] = heir
            self.entries[name] = entry


def _sources(text: str) -> dict[str, dict[str, Any]]:
    """A campaign from Python is kept as JSON."""
    keys = json.JSONDecoder().raw_decode(text)[0] if text.startswith("{") else tomllib.loads(text)
    return all_sources(keys) | keys.get("labellers", {})


def _settings(entry: dict[str, Any]) -> dict[str, Any]:
    """What goes to the connector."""
    ours = {*SourceSpec.model_fields, *LabellerSpec.model_fields} - {"type"}
    return {"type": "file"} | {key: value for key, value in entry.items() if key not in ours}
