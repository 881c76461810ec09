"""Reads a campaign file, and turns each fault in it into one plain message."""

import inspect
import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from acquire.campaign import stand_ins
from acquire.campaign.spec import CampaignFile, CampaignSpec
from acquire.core import plugins, secrets
from acquire.core.errors import InputError, error_context, suggest

MOST_REPAIRS = 50
# A connector that takes a key of one of these names means something else by it.
YIELDING_KEYS = {"accept", "expires", "lead_time", "in_parts"}


def load(
    campaign: Path | Mapping[str, Any],
    ledger: Path,
    with_secrets: bool = True,
    changes: Mapping[str, Any] = {},
    without: Sequence[str] = (),
    despite_faults: bool = False,
) -> CampaignFile:
    """A campaign file, or its keys from Python, where tables, classes and estimators may stand in for names.

    A command that calls no vendor needs no secrets to be set. `changes` and `without` make a what-if.
    `despite_faults` puts stand-ins for what is wrong, and is only for finding further faults.
    """
    if isinstance(campaign, Path):
        text, keys = _read(campaign)
        name, folder = campaign.name, campaign.resolve().parent
    else:
        text, keys, name, folder = json.dumps(campaign, indent=1, default=_describe), campaign, "campaign", Path.cwd()
    for key, value in changes.items():
        keys, text = _changed(keys, key.split("."), value), f"{text}\n# {key} = {value!r}"
    found, keys = secrets.in_environment(), dict(keys)
    try:
        for section in ("sources", "labellers"):
            if isinstance(keys.get(section), dict):
                keys[section] = {
                    name: _with_secrets(f"[{section}.{name}]", entry, found, with_secrets, despite_faults)
                    for name, entry in keys[section].items()
                }
        theirs = _take_connectors_keys(keys, folder)
        spec = CampaignSpec.model_validate(_without_faults(keys) if despite_faults else keys)
        for source, settings in theirs.items():
            if source in spec.sources and (extra := spec.sources[source].model_extra) is not None:
                extra.update(settings)
    except ValidationError as error:
        raise InputError(secrets.redact(explain(error, CampaignSpec, name), found)) from None
    except InputError as error:
        raise InputError(f"{name}, {error}") from None
    return CampaignFile(
        spec=spec, name=name, text=text, folder=folder, ledger=ledger, secrets=found, without=tuple(without)
    )


def _with_secrets(place: str, source: Any, found: dict[str, str], needed: bool, despite_faults: bool) -> Any:
    try:
        return secrets.expand(source, found, place, needed=needed)
    except InputError:
        if despite_faults:
            return stand_ins.SOURCE
        raise


def _take_connectors_keys(keys: dict[str, Any], folder: Path) -> dict[str, dict[str, Any]]:
    """Takes out of each source's keys those of `YIELDING_KEYS` that its connector's `__init__` names."""
    sources, taken = keys.get("sources"), dict[str, dict[str, Any]]()
    if not isinstance(sources, dict):
        return taken
    for name, entry in sources.items():
        if not isinstance(entry, Mapping) or "type" not in entry or not YIELDING_KEYS & entry.keys():
            continue
        kind = entry["type"]
        if isinstance(kind, str):
            with error_context(f"[sources.{name}]"):
                kind = plugins.load(kind, folder, "acquire.sources")
        if inspect.isclass(kind) and not kind.__init__.__module__.startswith("acquire."):  # ours mean the same by it
            named = YIELDING_KEYS & entry.keys() & inspect.signature(kind).parameters.keys()
            taken[name] = {key: entry[key] for key in named}
            sources[name] = {key: value for key, value in entry.items() if key not in named}
    return taken


def _without_faults(keys: dict[str, Any]) -> dict[str, Any]:
    for _ in range(MOST_REPAIRS):
        try:
            CampaignSpec.model_validate(keys)
            break
        except ValidationError as error:
            fault = _faults_of(error)[0]
            path, known = _follow(CampaignSpec, fault["loc"])
            misspelt = _misspelt(fault, path, known)
            keys = stand_ins.with_stand_in(keys, [*path[:-1], misspelt] if misspelt else path, bool(misspelt), known)
    return keys


def _read(path: Path) -> tuple[str, Mapping[str, Any]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return text, tomllib.loads(text)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Start one with `acquire init`.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, IsADirectoryError) as error:
        raise InputError(f"{path} is not a TOML file: {error}.") from None


def _describe(value: Any) -> str:
    if type(value).__module__ in ("decimal", "pathlib", "datetime", "numpy"):
        return str(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _changed(keys: Any, path: list[str], value: Any) -> Any:
    """A copy with the value at `path`. The tables of a list are numbered from 1, and with no number all change."""
    if not path:
        return value
    if isinstance(keys, list):
        if not path[0].isdigit():
            return [_changed(item, path, value) for item in keys]
        if not 1 <= int(path[0]) <= len(keys):
            raise InputError(f"--set names table number {path[0]}, and there are {len(keys)}.")
        return [_changed(item, path[1:], value) if n == int(path[0]) else item for n, item in enumerate(keys, 1)]
    if not isinstance(keys, Mapping):
        raise InputError(f'--set names "{path[0]}" inside {keys!r:.40}, which is not a table.')
    return {**keys, path[0]: _changed(keys.get(path[0], {}), path[1:], value)}


def explain(error: ValidationError, model: type[BaseModel], name: str) -> str:
    """Every fault, a line each, with its place in the file."""
    lines: dict[str, str] = {}
    for fault in _faults_of(error):
        path, known = _follow(model, fault["loc"])
        if misspelt := _misspelt(fault, path, known):
            meant = known if fault["type"] == "extra_forbidden" else path[-1:]
            problem, place = f'unknown key "{misspelt}".{suggest(misspelt, meant)}', _place(path[:-1])
        elif fault["type"] == "missing":
            problem, place = f"{path[-1]} is missing.", _place(path[:-1])
        elif fault["type"] == "value_error":
            problem, place = str(fault["ctx"]["error"]), _place(path)
            problem += "" if problem.endswith((".", "?")) else "."
        else:
            problem = f"{fault['msg'].replace('Input should', 'should')}, but is {fault['input']!r:.60}."
            place = _place(path)
        line = f"{name}{', ' + place if place else ''}: {problem}"
        # Each branch of a union reports the same value: one line is enough.
        lines.setdefault(line if fault["type"] in ("extra_forbidden", "missing") else place, line)
    return "\n".join(lines.values())


def _faults_of(error: ValidationError) -> list[Any]:
    """A misspelt key comes first, since it is usually why another one is missing."""
    return sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")


def _misspelt(fault: Any, path: list[int | str], known: list[str]) -> str | None:
    """The unknown key that this fault is about, or that was meant as the missing one."""
    if fault["type"] == "missing":
        return next((key for key in fault["input"] if key not in known and suggest(key, path[-1:], 0.7)), None)
    return str(path[-1]) if fault["type"] == "extra_forbidden" else None


def _follow(model: type[BaseModel], loc: tuple[int | str, ...]) -> tuple[list[int | str], list[str]]:
    """The path without pydantic's names for union branches, and the keys known where its last step is."""
    path: list[int | str] = []
    known: list[str] = []
    for step in loc:
        if isinstance(step, str) and ("[" in step or step in ("str", "int", "ConnectorSpec")):
            continue
        path.append(step)
        known = list(model.model_fields)
        if step in model.model_fields:
            model = _model_in(model.model_fields[str(step)].annotation) or model
    return path, known


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _place(path: list[int | str]) -> str:
    """As the file spells it: `[[require]] 2 count`, `[sources.county] price`."""
    words = [str(step + 1) if isinstance(step, int) else step for step in path]
    if path[:1] == ["require"]:
        return " ".join(["[[require]]", *words[1:]])
    depth = 2 if path[:1] in (["sources"], ["labellers"], ["pools"]) else 1
    if path[:1] not in (["sources"], ["labellers"], ["pools"], ["data"], ["goal"], ["model"], ["strategy"]):
        return " ".join(words)
    return " ".join([f"[{'.'.join(words[:depth])}]", *words[depth:]])
