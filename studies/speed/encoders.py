"""Times encoding beside the encoder's own library, on the same records and cores, and then from the cache.

Run `python -m studies.speed.encoders [TABLE]`. With no table of text, sentences are made up.
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd

from acquire.core.media import Medium
from acquire.core.tables import read_table
from acquire.core.terminal import table
from acquire.training.encoders import Encoder
from acquire.training.pretrained import SUGGESTED


def made_up(medium: Medium, count: int, folder: Path) -> list[str]:
    import soundfile
    from PIL import Image

    random = np.random.default_rng(0)
    if medium == "text":
        return [" ".join(random.choice(__doc__.split(), random.integers(4, 30))) for _ in range(count)]
    paths = [f"{folder}/{number}.{'jpg' if medium == 'images' else 'wav'}" for number in range(count)]
    for path in paths:
        if medium == "images":
            Image.fromarray(random.integers(256, size=(30, 40, 3), dtype=np.uint8)).resize((640, 480)).save(path)
        else:
            soundfile.write(path, random.uniform(-0.5, 0.5, 5 * 16_000), 16_000)
    return paths


def library(medium: Medium) -> Callable[[list[str]], Any]:
    """As each model's own page shows it."""
    import soundfile
    import torch
    from PIL import Image
    from sentence_transformers import SentenceTransformer
    from transformers import AutoFeatureExtractor, AutoImageProcessor, AutoModel

    name = SUGGESTED[medium]
    if medium == "text":
        return SentenceTransformer(name).encode
    model = AutoModel.from_pretrained(name)
    prepare = (AutoImageProcessor if medium == "images" else AutoFeatureExtractor).from_pretrained(name)

    @torch.inference_mode()
    def run(paths: list[str]) -> None:
        for start in range(0, len(paths), 8):
            if medium == "images":
                model(**prepare([Image.open(path) for path in paths[start : start + 8]], return_tensors="pt"))
            else:
                sounds = [soundfile.read(path)[0] for path in paths[start : start + 8]]
                model.encoder(**prepare(sounds, sampling_rate=16_000, return_tensors="pt"))

    return run


def cpu_seconds(work: Callable[[Any], Any], items: Any) -> float:
    started = time.process_time()
    work(items)
    return time.process_time() - started


def compare(medium: Medium, items: list[str], cache: Path) -> list[str]:
    column, theirs = pd.Series(items), library(medium)
    ours = Encoder.for_table(SUGGESTED[medium], column.to_frame("x"), None if medium == "text" else "x", cache=cache)
    theirs(items[:1]), ours.model.encode(items[:1], medium)  # loading is not timed
    seconds = [cpu_seconds(theirs, items), cpu_seconds(ours.vectors, column), cpu_seconds(ours.vectors, column)]
    return [medium, f"{len(items):,}", *(f"{each:.2f}" for each in seconds)]


@click.command()
@click.argument("path", required=False)
@click.option("--column", default="text", show_default=True, help="The table's column of text.")
@click.option("--texts", type=int, multiple=True, default=(300, 3000), help="How many. Repeatable.")
def main(path: str | None, column: str, texts: tuple[int, ...]) -> None:
    cases: list[tuple[Medium, int]] = [("text", count) for count in texts]
    cases += [("images", 48), ("audio", 16)]
    rows = []
    for medium, count in cases:
        with TemporaryDirectory() as folder:
            if path and medium == "text":
                items = read_table(path)[column][:count].to_pylist()
            else:
                items = made_up(medium, count, Path(folder))
            rows.append(compare(medium, items, Path(folder)))
    click.echo(table(["", "records", "library, s of CPU", "acquire", "from the cache"], rows))


if __name__ == "__main__":
    main()
