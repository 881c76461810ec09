"""What every draft has: its text, what it says of its guesses, and the ways to write a line."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from acquire.core.errors import InputError, suggest
from acquire.core.terminal import printable
from acquire.drafting.user_files import UserFile
from acquire.records.spelling import inline_toml

PLACEHOLDER, GUESS = "PLACEHOLDER", "a guess"
EVERY_SOURCE = ""  # among the prices


@dataclass(frozen=True)
class DraftOptions:
    prices: Mapping[str, str]  # by source or labeller
    budget: str | None = None
    label: str | None = None
    classes: Sequence[str] = ()
    tags: Sequence[str] = ()


class Draft:
    def __init__(self, files: list[UserFile], folder: Path, options: DraftOptions, notes: list[str]) -> None:
        self.files, self.folder, self.options, self.notes = files, folder, options, notes
        self.guesses: list[str] = []
        self.to_do: list[str] = []  # what only the user can settle
        self.sources: dict[str, UserFile] = {}
        self.purpose = ""  # ends the sentence "Wrote campaign.toml, ..."
        self.text = ""

    def _check_prices(self, names: Collection[str], noun: str) -> None:
        if unknown := sorted(self.options.prices.keys() - {EVERY_SOURCE, *names}):
            raise InputError(
                f'--price: there is no {noun} "{unknown[0]}", only {", ".join(names)}.{suggest(unknown[0], names)}'
            )

    def _price(self, name: str) -> str | None:
        return self.options.prices.get(name, self.options.prices.get(EVERY_SOURCE))

    def _path(self, file: UserFile) -> str:
        return inline_toml(Path(os.path.relpath(file.path, self.folder)).as_posix())

    def _model(self, table: pa.Table, label: str) -> list[str]:
        """An encoder, for a table with text or media."""
        from acquire.training import encoders, pretrained

        if not (encoder := encoders.suggest_encoder(table, never=[label])):
            return []
        setting = line("encoder", inline_toml(encoder), "a pretrained model, downloaded at its first use")
        if not pretrained.is_installed():
            self.to_do.append("For a better model, install the `encoders` extra and uncomment `encoder`.")
            return ["[model]", f"# {setting}"]
        self.guesses.append(f"The model reads the text or media through {encoder}.")
        return ["[model]", setting]

    def _document(self, blocks: list[list[str]], likely_budget: int) -> str:
        if self.options.budget:
            budget = line("budget", amount(self.options.budget), "a hard cap")
        else:
            self.to_do.append(f"Set the budget. {likely_budget:,} is only a placeholder.")
            budget = line("budget", str(likely_budget), f"{PLACEHOLDER}: a hard cap")
        head = ["# Drafted by `acquire init`. Paths are relative to this file.", "", budget]
        return "\n\n".join("\n".join(lines) for lines in [head, *blocks] if lines) + "\n"


def line(key: str, value: str, comment: str = "") -> str:
    return f"{f'{key} = {value}':<30}  # {printable(comment).replace(chr(10), ' ')}" if comment else f"{key} = {value}"


def amount(text: str) -> str:
    """A number as it was typed, and anything else, such as "$3 per 1000", as text."""
    return text if re.fullmatch(r"(0|[1-9][0-9]*)(\.[0-9]+)?", text) else inline_toml(text)
