"""Finds the files that a table names, and those among them that are copies of one picture."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
from scipy import sparse

from acquire.core.errors import InputError
from acquire.core.media import medium_of
from acquire.core.terminal import counted
from acquire.training import media
from acquire.training.encoders import media_column

EXAMPLES = 50  # paths by which the folder is found
NEAR = 0.15  # between two thumbnails of length 1: a correlation of 0.99
NEIGHBOURS = 4  # looked at for each picture. More copies than this are still joined, through one another
_LOCAL_FILES = "/data/local-files/?d="  # how Label Studio names a file in its own storage
_ROBOFLOW = re.compile(r"\.rf\.[0-9a-zA-Z]{20,}\.\w+$")  # ends the name of each augmented copy


def find_files(
    table: pd.DataFrame, folders: Sequence[Path], is_folder_given: bool, notes: list[str]
) -> tuple[pd.DataFrame, Any]:
    """The table with absolute paths or bytes in its column of media, and that column's name; None if it has none."""
    if (name := media_column(table, takes_addresses=is_folder_given)) is None:
        if is_folder_given:
            raise InputError("--media-folder is given, but no feature names files with their extension, as in 1.png.")
        return table, None
    if media.holds_content(table[name]):
        files = table[name].map(media.file_in)
    else:
        written = table[name].map(_plain_path, na_action="ignore")
        files = _located(written, folders)
        if files is None:
            problem = f'"{name}" names files such as {written.dropna().iloc[0]}, and none is under "{folders[0]}".'
            if table.shape[1] == 1 or is_folder_given:
                raise InputError(f"{problem} Give the folder that they are in with --media-folder.")
            notes.append(f"{problem} The column is left out. To learn from the files, give --media-folder.")
            return find_files(table.drop(columns=name), folders, is_folder_given, notes)
    if gaps := files.isna().sum():
        notes.append(f'Left out {counted(gaps, "row")} with no file in "{name}".')
    table = table.copy(deep=False)
    table[name] = files
    return table, name


def _plain_path(cell: str) -> str | None:
    path = cell.strip().replace("\\", "/")
    return (unquote(path.partition(_LOCAL_FILES)[2]) if _LOCAL_FILES in path else path) or None


def _located(written: pd.Series, folders: Sequence[Path]) -> pd.Series | None:
    """Paths from another machine start with folders that are not here. As few of those as will do are cut off."""
    examples = written.dropna().head(EXAMPLES)
    for cut in range(max(path.count("/") for path in examples) + 1):
        for folder in folders:
            if any((folder / _without_start(path, cut)).is_file() for path in examples):
                tails = written.map(lambda path, cut=cut: _without_start(path, cut), na_action="ignore")
                if tails.nunique() == written.nunique():  # or else two files would be taken for one
                    return tails.map(lambda path, start=folder: str(start.absolute() / path), na_action="ignore")
    return None


def _without_start(path: str, folders: int) -> str:
    return path.split("/", folders)[-1]


def originals(files: pd.Series, notes: list[str]) -> pd.Series:
    """A number for each file, shared by the brightened, flipped and otherwise augmented copies of one picture."""
    same = pd.factorize(pd.Series([media.digest(file) for file in files]))[0]
    if medium_of(files) != "images":
        return pd.Series(same)
    found = _joined(_alike(same), _alike(pd.factorize(files.map(_source_name))[0]))
    by_looks = _joined(_alike(found), _near_copies(media.features(files, "images")))
    if np.bincount(by_looks).max() < len(files) / 10:  # or else the pictures are just of one simple kind
        found = by_looks
    if copies := same.max() - found.max():
        notes.append(
            f"Near copies of another image: {copies:,}. They stay together, so none is scored after its like was seen."
        )
    return pd.Series(found)


def _source_name(file: str | bytes) -> str | bytes:
    if isinstance(file, str) and _ROBOFLOW.search(file):
        path = PurePosixPath(_ROBOFLOW.sub("", file))
        return f"{path.parent.name}/{path.name}"
    return file


def _alike(numbers: np.ndarray) -> np.ndarray:
    """Pairs of rows: each row, and the first with its number."""
    return np.array([np.arange(len(numbers)), np.unique(numbers, return_index=True)[1][numbers]])


def _joined(every_row: np.ndarray, more: np.ndarray) -> np.ndarray:
    """A number for each row, shared by those that pairs link."""
    pairs, rows = np.hstack([every_row, more]), every_row.shape[1]
    links = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(rows, rows))
    return sparse.csgraph.connected_components(links, directed=False)[1]


def _near_copies(thumbnails: np.ndarray) -> np.ndarray:
    """Pairs of rows that match but for brightness, contrast, a flip or a quarter turn."""
    from scipy.spatial import KDTree

    grey = thumbnails.reshape(-1, media.SIDE, media.SIDE, 3).mean(axis=3)
    grey -= grey.mean(axis=(1, 2), keepdims=True)
    lengths = np.linalg.norm(grey, axis=(1, 2))
    rows = np.flatnonzero(lengths > 1e-6)  # a flat picture has no shape to compare
    grey = grey[rows] / lengths[rows, None, None]
    tree, pairs = KDTree(_coarse(grey)), []
    for turned in (np.rot90(each, turns, axes=(1, 2)) for each in (grey, grey[:, ::-1]) for turns in range(4)):
        for others in tree.query(_coarse(turned), NEIGHBOURS, distance_upper_bound=NEAR)[1].T:
            some = np.flatnonzero(others < len(rows))
            near = some[np.linalg.norm(turned[some] - grey[others[some]], axis=(1, 2)) < NEAR]
            pairs.append([rows[near], rows[others[near]]])
    return np.hstack(pairs)


def _coarse(grey: np.ndarray) -> np.ndarray:
    """Four by four numbers, few enough for a tree. They are never further apart than the thumbnails are."""
    block = media.SIDE // 4
    return grey.reshape(-1, 4, block, 4, block).sum(axis=(2, 4)).reshape(-1, 16) / block
