"""The files that a campaign reads, so that no output takes the place of one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from acquire.campaign.spec import CampaignFile
from acquire.core import tables
from acquire.core.errors import InputError


def table_places(campaign: CampaignFile) -> list[str | Path]:
    """Each is a file, a folder or a glob."""
    spec = campaign.spec
    own_labellers = (source.labeller for source in spec.sources.values() if isinstance(source.labeller, BaseModel))
    sellers = [*spec.sources.values(), *spec.labellers.values(), *own_labellers]
    places = [spec.data.owned, spec.data.validation, *(require.table for require in spec.require)]
    places += [(seller.model_extra or {}).get("path") for seller in sellers]
    places.append(spec.goal and spec.goal.scores and spec.goal.scores.path)
    return [place for place in places if isinstance(place, str | Path)]


def refuse_inputs(campaign: CampaignFile, path: Path) -> None:
    """Nothing is written over a file that the campaign names anywhere, or where it would be read next time."""
    target, ledger = path.expanduser().resolve(), campaign.ledger
    places = [place for place in table_places(campaign) if "://" not in str(place)]
    read = [place for place in places if would_read(campaign.folder / Path(place).expanduser(), target)]
    if target.is_file():
        named = [
            *_words(campaign.spec),
            campaign.name,
            str(ledger),
            str(ledger.with_suffix(".training") / "scores.csv"),
        ]
        read += [word for word in named if _is_same_file(campaign.folder / word, target)]
    if read:
        place = campaign.redact(str(read[0]))
        raise InputError(
            f'{path} is one of the campaign\'s own inputs ("{place}"), or would become one. Write somewhere else.'
        )


def would_read(place: Path, target: Path) -> bool:
    """`place` is a file, a folder or a glob."""
    place, target = place.resolve(), target.resolve()
    with suppress(InputError):
        if target in (Path(file).resolve() for file in tables.list_files(place)):
            return True
    root = next(folder for folder in (place, *place.parents) if folder.exists())
    if not target.is_relative_to(root):
        return False
    pattern, name = str(place.relative_to(root)), str(target.relative_to(root))
    if "**" in pattern:
        return fnmatch(name, pattern.replace("**/", "*"))
    return root == place or (len(target.parts) == len(place.parts) and fnmatch(name, pattern))


def _words(value: Any) -> Iterator[str]:
    """Every setting, and each part of one: a connector, a query or a command may name a file."""
    if isinstance(value, BaseModel):
        value = dict(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _words(item)
    elif isinstance(value, str | Path):
        yield from (str(value), *re.split(r":///|[\s=:'\"(),]+", str(value)))


def _is_same_file(place: Path, target: Path) -> bool:
    with suppress(OSError, ValueError):  # most settings are no path at all
        return place.samefile(target)
    return False
