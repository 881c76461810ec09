"""Simple features of images and recordings, for models that take only numbers, and checks that they show something."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from acquire.core import media
from acquire.core.errors import InputError
from acquire.core.media import File

if TYPE_CHECKING:
    import pandas as pd

SIDE = 16  # pixels of a thumbnail
BANDS = 32
LOOKED_AT = 5  # cells of a column
FEWEST_TO_COMPARE = 10  # files


def file_in(cell: Any) -> File | None:
    """A cell's path or content. Hugging Face keeps a file in a table as {"bytes": ..., "path": ...}."""
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    if isinstance(content, Path):
        return str(content)
    return content if isinstance(content, str | bytes) else None


def files_in(cells: Iterable[Any]) -> list[File]:
    return [file for file in map(file_in, cells) if file is not None]


def holds_content(cells: "pd.Series") -> bool:
    """Whether a column has images or recordings themselves, and not their paths."""
    first = next((file for file in map(file_in, cells.dropna()[:LOOKED_AT]) if file is not None), None)
    return isinstance(first, bytes) and media.medium_of_content(first) is not None


def digest(file: File) -> bytes:
    if isinstance(file, bytes):
        return hashlib.sha256(file).digest()
    with media.reading(file):
        facts = Path(file).stat()
        return _digest(file, facts.st_size, facts.st_mtime_ns)


@lru_cache(maxsize=200_000)
def _digest(path: str, size: int, modified: int) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def check(files: Sequence[File]) -> None:
    """Raise `InputError` for the first file that cannot be read, or if most come out as one and the same."""
    if media.medium_of(files) == "text":
        read = [hash(media.read_text(str(path)).strip()) for path in files]
    else:
        read = [hash(_features_of(file).tobytes()) for file in files]
    if len(files) < FEWEST_TO_COMPARE:
        return
    commonest, times = Counter(read).most_common(1)[0]
    if times > len(files) / 2:
        raise InputError(
            f"{times:,} of the {len(files):,} files come out blank or alike, such as "
            f"{media.describe(files[read.index(commonest)])}, so nothing can be learnt from them. Open one to check "
            "it. If they do differ, save them in a plainer form, such as 8-bit PNG or PCM WAV."
        )


def can_be_read(path: str) -> bool:
    """A sort of file that we do not read at all is not the file's fault, and passes."""
    try:
        if Path(path).suffix.lower() in media.MEDIUM_OF_SUFFIX:
            check([path])
    except InputError:
        return False
    return True


def features(cells: Iterable[Any], medium: media.Medium) -> np.ndarray:
    """A thumbnail of each image, or the spectrum of each recording; NaN for a cell with no file."""
    gap = np.full(BANDS if medium == "audio" else 3 * SIDE**2, np.nan)
    found = [gap if file is None else _features_of(file) for file in map(file_in, cells)]
    return np.array(found, dtype=float).reshape(-1, len(gap))


def _features_of(file: File) -> np.ndarray:
    with media.reading(file):
        return _features(file, Path(file).stat().st_mtime_ns if isinstance(file, str) else 0)


@lru_cache(maxsize=50_000)  # the nested subsets of a round read the same files again and again
def _features(file: File, modified: int) -> np.ndarray:
    if media.medium_of([file]) == "audio":
        return _spectrum(*media.read_audio(file))
    return media.read_thumbnail(file, SIDE).ravel()


def _spectrum(samples: np.ndarray, rate: int) -> np.ndarray:
    """The share of the power in each band of pitch, in logarithms."""
    from scipy.signal import welch

    pitch, power = welch(samples.astype(float), rate, nperseg=min(len(samples), rate // 10))
    bands = np.histogram(pitch, np.geomspace(60, 8000, BANDS + 1), weights=power)[0]
    return np.log(bands / (bands.sum() or 1) + 1e-8)
