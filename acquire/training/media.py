"""Simple features of images, recordings and text files, for estimators that take only numbers."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from acquire.core.errors import InputError

SIDE = 16  # pixels of a thumbnail
BANDS = 32
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_FAMILY = dict.fromkeys(IMAGES, "image") | {".wav": "sound", ".txt": "text", ".md": "text"}


def kind_of(paths: Iterable[str]) -> str:
    """Whether these files are each a "document" of words or a "signal" of numbers."""
    examples = {_FAMILY.get(Path(str(path)).suffix.lower()): path for path in paths}
    if None in examples or len(examples) > 1:
        raise InputError(
            f"scikit-learn models read images, WAV recordings or text files, of one sort, and were given "
            f'{" and ".join(map(str, examples.values()))}. Train on such files with type = "python" in [model].'
        )
    return "document" if "text" in examples else "signal"


def texts(paths: Iterable[str]) -> list[str]:
    return [Path(path).read_text(encoding="utf-8", errors="replace") for path in paths]


def features(paths: Iterable[str]) -> np.ndarray:
    return np.array([_features(path, Path(path).stat().st_mtime_ns) for path in paths], dtype=float)


@lru_cache(maxsize=50_000)  # the nested subsets of a round read the same files again and again
def _features(path: str, modified: int) -> np.ndarray:
    try:
        return _spectrum(path) if path.lower().endswith(".wav") else _thumbnail(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}. Replace the file.") from error


def _thumbnail(path: str) -> np.ndarray:
    from PIL import Image

    with Image.open(path) as image:
        return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BOX)).ravel()


def _spectrum(path: str) -> np.ndarray:
    """The share of the power in each band of pitch, in logarithms."""
    from scipy.io import wavfile
    from scipy.signal import welch

    rate, samples = wavfile.read(path)
    pitch, power = welch(samples.reshape(len(samples), -1).mean(axis=1), rate, nperseg=min(len(samples), rate // 10))
    bands = np.histogram(pitch, np.geomspace(60, 8000, BANDS + 1), weights=power)[0]
    return np.log(bands / (bands.sum() or 1) + 1e-8)
