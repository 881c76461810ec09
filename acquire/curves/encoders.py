"""Measures the curve of text or media with a pretrained encoder, without one, or both."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from acquire.core.errors import AcquireError, InputError
from acquire.core.media import medium_of
from acquire.curves.measure import MeasuredCurve
from acquire.curves.prepare import LabelledData
from acquire.training import pretrained, vector_cache
from acquire.training.encoders import Encoder, suggest_encoder
from acquire.training.estimators import Learner, picks_columns, reads_text
from acquire.training.features import kind_of

# An encoder that was not asked for is tried on at most this much, which takes about a minute on a laptop.
MOST_FILES = {"images": 500, "audio": 100, "text": 1000}
MOST_CHARACTERS = 1_000_000
CHARACTERS_READ = 1000  # of one text; a small encoder stops near there


@dataclass
class ModelCurves:
    plain: MeasuredCurve | None = None
    encoded: MeasuredCurve | None = None
    encoder: str | None = None
    notes: list[str] = field(default_factory=list)


def measure_models(
    data: LabelledData,
    learner: Learner,
    measure: Callable[[LabelledData, Learner], MeasuredCurve],
    encoder: str | None,
    compare: bool,
    say: Callable[[str], None] | None,
) -> ModelCurves:
    """The curve that was asked for and, if `compare`, the other. A failure of the other is only a note."""

    def with_encoder(name: str) -> MeasuredCurve:
        return measure(replace(data, features=_encode(data, learner, name, say)), replace(learner, media=None))

    found = ModelCurves(encoder=encoder)
    if encoder:
        found.encoded = with_encoder(encoder)
    else:
        found.plain = measure(data, learner)
        found.encoder = _suggest(data, learner)
    try:
        if encoder and compare:
            found.plain = measure(data, learner)
        elif found.encoder and not encoder:
            if compare and pretrained.is_installed() and _is_quick(data):
                found.encoded = with_encoder(found.encoder)
            else:
                extra = "" if pretrained.is_installed() else ', after pip install ".[encoders]"'
                found.notes.append(
                    "A pretrained model may be worth more than more data. "
                    f"To see how many labels it saves, give --encoder {found.encoder}{extra}."
                )
    except AcquireError as error:
        found.notes.append(f"The model {'without' if encoder else 'with'} an encoder was not measured: {error}")
    return found


def _encode(data: LabelledData, learner: Learner, name: str, say: Callable[[str], None] | None) -> pd.DataFrame:
    if not isinstance(data.features, pd.DataFrame) or reads_text(learner.estimator):
        raise InputError(f'encoder "{name}" needs a table with text or media, and an estimator that takes numbers.')
    encoder = Encoder.for_table(name, data.features, data.media, Path(), say=say)
    encoder = replace(encoder, cache=vector_cache.user_cache())
    return encoder.widen(data.features) if picks_columns(learner.estimator) else encoder.encode(data.features)


def _suggest(data: LabelledData, learner: Learner) -> str | None:
    prepares_itself = picks_columns(learner.estimator) or reads_text(learner.estimator)
    return suggest_encoder(data.features) if isinstance(data.features, pd.DataFrame) and not prepares_itself else None


def _is_quick(data: LabelledData) -> bool:
    table = data.features
    if data.media is not None:
        return len(table) <= MOST_FILES[medium_of(table[data.media])]
    texts = (column.dropna().drop_duplicates() for _, column in table.items() if kind_of(column) == "text")
    return sum(each.str.len().clip(upper=CHARACTERS_READ).sum() for each in texts) <= MOST_CHARACTERS
