"""Strategies by name, a user's own included. `acquire.strategies` itself reads no files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from acquire.core import plugins

if TYPE_CHECKING:
    from acquire.strategies.samplers import Sampler


def find_sampler(name: str, folder: Path = Path()) -> "type[Sampler]":
    """A built-in sampler, an entry point of `acquire.samplers`, or `file.py:Name`."""
    from acquire.strategies.samplers import SAMPLERS

    return SAMPLERS.get(name) or plugins.load(name, folder, "acquire.samplers", tuple(SAMPLERS))


def make_sampler(method: "str | type[Sampler]" = "auto", **problem: Any) -> "Sampler":
    """A sampler for `costs`, `needs` and `shares`; `Sampler` lists the further keywords."""
    return (find_sampler(method) if isinstance(method, str) else method)(**problem)
