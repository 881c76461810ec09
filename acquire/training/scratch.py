"""Temporary folders for a command's training files, which the campaign can find again if a run is killed."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _NOTE = "acquire-", ".scratch"


@contextmanager
def scratch_folder(cache: Path | None) -> Iterator[Path]:
    """While it exists, a note in the campaign's `cache` says where."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
        note = cache and cache / f"{Path(folder).name}{_NOTE}"
        if note:
            with suppress(OSError):  # a cluster's machine need not have the campaign's folder
                note.parent.mkdir(exist_ok=True)
                note.write_text(str(Path(folder).parent), encoding="utf-8")
        yield Path(folder)
    if note:
        note.unlink(missing_ok=True)


def remove_left_folders(cache: Path) -> None:
    for note in cache.glob(f"{_PREFIX}*{_NOTE}"):
        shutil.rmtree(Path(note.read_text(encoding="utf-8"), note.stem), ignore_errors=True)
        note.unlink()
