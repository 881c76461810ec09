"""Shows the model the files that records name: an image as itself, and a text file as its text."""

import base64
import io
import math
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from acquire.core.errors import InputError
from acquire.core.media import MEDIUM_OF_SUFFIX, read_image, read_text
from acquire.core.values import find_column
from acquire.sources.base import Context
from acquire.sources.splitting import Rows

TILE = 512  # pixels along the side of the squares that images are priced by
LIKELY_TOKENS_PER_TILE = 400
MOST_TOKENS_PER_TILE = 9000  # gpt-4o-mini, which counts most, takes 2,833 for an image and 5,667 for each tile
LIKELY_BYTES_PER_TILE = 130_000  # of a busy picture, as base64
JPEG_QUALITY = 90


class Media:
    """Images are sent shrunk to `image_size`, since their tokens follow their pixels and must have a limit."""

    def __init__(self, image_size: int) -> None:
        if image_size < 1:
            raise InputError(f"image_size = {image_size} must be a number of pixels, such as {TILE}.")
        self.image_size, self.tiles = image_size, math.ceil(image_size / TILE) ** 2
        self.column: str | None = None
        self.folder = Path()

    def take(self, context: Context, columns: list[str] | None) -> None:
        is_shown = context.media and (not columns or find_column(columns, context.media))
        self.column, self.folder = context.media if is_shown else None, context.folder

    def check(self, records: Rows) -> None:
        """Raise for what is no one record's fault."""
        paths = [path for record in records if (path := self._path(record))]
        for path in paths:
            if _medium(path) not in ("images", "text"):
                raise InputError(
                    f"The model can be shown images and text files, but not {path}. "
                    f'To label from other columns, list them in `columns`, without "{self.column}".'
                )
        for folder in {path.parent for path in paths}:
            if not folder.is_dir():
                raise InputError(f'"{self.column}" names files in {folder}, but there is no such folder.')

    def fault_in(self, record: dict[str, Any]) -> str:
        """Why its file cannot be shown, if it cannot."""
        try:
            if (path := self._path(record)) and not self.image_parts(record):
                read_text(str(path))
        except InputError as error:
            return str(error)
        return ""

    def in_line(self, record: dict[str, Any]) -> dict[str, Any]:
        """With a text file's text, and with no path: a file's name may give away an earlier label."""
        name, path = self._name(record), self._path(record)
        shown = {key: value for key, value in record.items() if key != name}
        if name and path and _medium(path) == "text":
            with suppress(InputError):  # it is priced as empty, and `fault_in` keeps it from being sent
                shown[name] = read_text(str(path))
        return shown

    def count_images(self, records: Rows) -> int:
        return sum(_medium(path) == "images" for record in records if (path := self._path(record)))

    def image_parts(self, record: dict[str, Any]) -> list[dict[str, Any]]:
        if not (path := self._path(record)) or _medium(path) != "images":
            return []
        return [{"type": "image_url", "image_url": {"url": _data_address(str(path), self.image_size)}}]

    def _name(self, record: dict[str, Any]) -> str | None:
        return find_column(record, self.column) if self.column else None

    def _path(self, record: dict[str, Any]) -> Path | None:
        path = record.get(self._name(record) or "")
        return self.folder / path if path and isinstance(path, str) else None


def _medium(path: Path) -> str | None:
    return MEDIUM_OF_SUFFIX.get(path.suffix.lower())


@lru_cache(maxsize=64)  # each is checked, and then sent
def _data_address(path: str, longest_side: int) -> str:
    image, stream = read_image(path, longest_side), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    image.save(stream, "JPEG", quality=JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"
