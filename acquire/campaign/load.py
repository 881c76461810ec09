"""Reads a campaign file, and turns each fault in it into one plain message."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from acquire.campaign.spec import Loaded, Spec
from acquire.core import secrets
from acquire.core.errors import InputError, suggest


def load_file(path: Path, with_sources: bool = True) -> Loaded:
    """Without `with_sources` no vendor will be called, so their secrets need not be set."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        keys = tomllib.loads(text)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Start one with `acquire init`.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, IsADirectoryError) as error:
        raise InputError(f"{path} is not a TOML file: {error}.") from None
    return _load(keys, path.name, text, path.resolve().parent, path.resolve().with_suffix(".duckdb"), with_sources)


def load_keys(keys: Mapping[str, Any], ledger: Path, with_sources: bool = True) -> Loaded:
    """A campaign given from Python, where tables, classes and estimators may stand in for names."""
    text = json.dumps(keys, indent=1, default=lambda value: str(value) if _is_plain(value) else _describe(value))
    return _load(dict(keys), "campaign", text, Path.cwd(), ledger.resolve(), with_sources)


def _is_plain(value: Any) -> bool:
    return type(value).__module__ in ("decimal", "pathlib", "datetime", "numpy")


def _describe(value: Any) -> str:
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _load(keys: dict[str, Any], name: str, text: str, folder: Path, ledger: Path, with_sources: bool) -> Loaded:
    found = secrets.in_environment()
    try:
        if with_sources and isinstance(keys.get("sources"), dict):
            keys["sources"] = {
                name: secrets.expand(source, found, f"[sources.{name}]") for name, source in keys["sources"].items()
            }
        spec = Spec.model_validate(keys)
    except ValidationError as error:
        raise InputError(secrets.redact(explain(error, Spec, name), found)) from None
    except InputError as error:
        raise InputError(f"{name}, {error}") from None
    return Loaded(spec=spec, name=name, text=text, folder=folder, ledger=ledger, secrets=found)


def explain(error: ValidationError, model: type[BaseModel], name: str) -> str:
    """Every fault, a line each, with its place in the file."""
    lines: dict[str, str] = {}
    # A misspelt key comes first, since it is usually why another one is missing.
    for fault in sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden"):
        path, known = _follow(model, fault["loc"])
        if fault["type"] == "extra_forbidden":
            problem = f'unknown key "{path[-1]}".{suggest(path[-1], known)}'
            place = _place(path[:-1])
        elif fault["type"] == "missing":
            near = [key for key in fault["input"] if key not in known and suggest(key, [path[-1]], 0.7)]
            problem = f'unknown key "{near[0]}". Did you mean "{path[-1]}"?' if near else f"{path[-1]} is missing."
            place = _place(path[:-1])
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


def _follow(model: type[BaseModel], loc: tuple[int | str, ...]) -> tuple[list[int | str], list[str]]:
    """The path without pydantic's names for union branches, and the keys known where its last step is."""
    path: list[int | str] = []
    known: list[str] = []
    for step in loc:
        if isinstance(step, str) and ("[" in step or step in ("str", "int", "Vendor")):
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
    depth = 2 if path[:1] in (["sources"], ["pools"]) else 1
    if path[:1] not in (["sources"], ["pools"], ["data"], ["goal"], ["model"], ["strategy"]):
        return " ".join(words)
    return " ".join([f"[{'.'.join(words[:depth])}]", *words[depth:]])
