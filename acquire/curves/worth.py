"""`acquire.worth`: measure the learning curve, forecast it, and give a verdict."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from acquire.core.errors import InputError, suggest
from acquire.core.money import MOST
from acquire.core.tables import OPTIONS
from acquire.curves.encoders import measure_models
from acquire.curves.gain import SmoothedCurve
from acquire.curves.growth import Growth
from acquire.curves.labels import TASKS, choose_task, count_classes
from acquire.curves.measure import MeasuredCurve, measure
from acquire.curves.points import MIDDLE_90, Point, round_count
from acquire.curves.prepare import prepare
from acquire.curves.worth_result import EncoderComparison, Gain, GrownPoint, NextPoint, WorthResult
from acquire.strategies.metrics import higher_is_better, span, to_error
from acquire.training import metrics
from acquire.training.estimators import Learner, picks_columns

TIMES = (2, 5, 10)
LIKELY = 0.7
METRICS = (*metrics.OF_CLASSES, *metrics.OF_NUMBERS)


def worth(
    data: Any,
    label: Any = None,
    *,
    estimator: Any = None,
    params: Mapping[str, Any] | None = None,
    encoder: str | None = None,
    compare: bool | None = None,
    metric: str | None = None,
    task: str | None = None,
    group: Any = None,
    time: Any = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    no_label: Sequence[Any] | None = None,
    media_folder: str | Path | None = None,
    class_depth: int | None = None,
    price: Decimal | float | str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    dask: str | None = None,
    say: Callable[[str], None] | None = None,
    **reading: Any,
) -> WorthResult:
    """Say whether more data like this would improve a model.

    `data` is a path, a DataFrame, a matrix, or a folder with a folder of files for each class. `label`, `group` (rows
    that must stay together) and `time` are each a column's name or a value for each row. `estimator` is any
    scikit-learn estimator, or its dotted name. `encoder` names a pretrained model of text, images or audio, and
    `compare` measures the curve both with one and without. `price` is that of one record, and `say` is told of
    progress. Other keywords are the table reader's, such as `separator`.
    """
    price = _price(price)
    for name, value, known in (("metric", metric, METRICS), ("task", task, TASKS)):
        if value is not None and value not in known:
            raise InputError(f'{name} "{value}" is not one of {", ".join(known)}.{suggest(value, known)}')
    for name in reading.keys() - OPTIONS:
        raise InputError(f'`worth` has no option "{name}".{suggest(name, [*OPTIONS, *signature(worth).parameters])}')
    if seed < 0:
        raise InputError(f"seed is {seed}. It cannot be negative.")
    loaded = _load(estimator, params)
    columns = {"group": group, "time": time, "features": features, "ignore": ignore, "no_label": no_label}
    labelled = prepare(
        data,
        label,
        **columns,
        media_folder=media_folder,
        class_depth=class_depth,
        may_drop=not picks_columns(loaded),
        reading=reading,
    )
    classifies, metric, task_notes = choose_task(labelled.labels, task, metric, loaded)
    learner = Learner(loaded, classifies, named=isinstance(estimator, str), media=labelled.media)
    measure_one = partial(measure, metric=metric, seed=seed, jobs=jobs, dask=dask)
    curves = measure_models(labelled, learner, measure_one, encoder, bool(encoder) if compare is None else compare, say)
    curve = curves.encoded if encoder else curves.plain
    assert curve

    rows, sign = len(labelled.labels), 1 if higher_is_better(metric) else -1
    smooth = SmoothedCurve(curve, sign, seed)
    growth = Growth(curve, rows, metric)
    now = _point(rows, growth.score(rows))
    point = 0.01 if sign > 0 else 0.01 * max(now.score, 1e-4 * curve.guessing)  # a perfect fit has only rounding left
    # Half a point is little, unless the error that is left is itself only a few points.
    little = max(min(point / 2, to_error(curve.scores[-1], metric) / 10), point / 20)
    beats_guessing = bool(sign * (curve.scores[-1] - curve.guessing) > metrics.Z90 * curve.errors[-1])
    verdict = _verdict(growth, smooth, little, beats_guessing)
    fewest, records, most = growth.rows_for(point)
    costs = [None if price is None or count is None else price * count for count in (records, fewest, most)]
    comparison = None
    if curves.plain and curves.encoded and curves.encoder:
        plain, encoded = (Growth(each, rows, metric) for each in (curves.plain, curves.encoded))
        comparison = _compare(plain, encoded, curves.encoder, price)
    return WorthResult(
        verdict=verdict,
        label=str(labelled.labels.name),
        task="classification" if classifies else "regression",
        classes=count_classes(labelled.labels) if classifies else {},
        metric=metric,
        model="the default model" if loaded is None else type(loaded).__name__,
        encoder=encoder,
        rows=rows,
        now=now,
        noise=float(curve.errors[-1]),
        guessing=curve.guessing,
        beats_guessing=beats_guessing,
        levels_off_at=_levels_off(curve, smooth, rows, little) if verdict == "no" else None,
        curve=_measured(curve, metric),
        gain=_gains(curve, smooth, sign),
        forecast=[_forecast(growth, times) for times in TIMES],
        next_point=NextPoint(point, records, fewest, most, *costs),
        comparison=comparison,
        features=[str(name) for name in getattr(labelled.features, "columns", ())],
        notes=labelled.notes + task_notes + curves.notes,
        fits=curve.fits,
    )


def _load(estimator: Any, params: Mapping[str, Any] | None) -> Any:
    if estimator is None:
        if params:
            raise InputError("`params` needs an `estimator`.")
        return None
    from acquire.training.spec import Model

    return Model(estimator=estimator, params=dict(params or {})).load_estimator(Path())


def _price(price: Decimal | float | str | None) -> Decimal | None:
    if price is None:
        return None
    try:
        if 0 <= (amount := Decimal(str(price).strip().removeprefix("$"))) <= MOST:
            return amount
    except InvalidOperation:
        pass
    raise InputError(f'price is "{price}". Give the price of one record, such as 0.05.')


def _verdict(growth: Growth, smooth: SmoothedCurve, little: float, beats_guessing: bool) -> str:
    """By what twice the rows may gain, and by what the last doubling was seen to gain."""
    rows = np.array([growth.rows])
    ahead, behind = growth.gains(2 * rows), smooth.between(rows / 2, rows)
    if np.mean(ahead >= little) >= LIKELY:
        return "yes" if beats_guessing else "unclear"
    if not beats_guessing and growth.curve.errors[-1] > 4 * little:  # too few rows to see a slow start
        return "unclear"
    return "no" if np.mean(ahead < 2 * little) >= LIKELY or np.quantile(behind, 0.95) < 2 * little else "unclear"


def _forecast(growth: Growth, times: int) -> GrownPoint:
    size = times * growth.rows
    low, gain, high = np.quantile(growth.gains(np.array([size])), MIDDLE_90).tolist()
    return GrownPoint(**vars(_point(size, growth.score(size))), times=times, gain=gain, gain_low=low, gain_high=high)


def _compare(plain: Growth, encoded: Growth, encoder: str, price: Decimal | None) -> EncoderComparison:
    rows, metric = plain.rows, plain.metric
    without, with_it = (_point(rows, each.score(rows)) for each in (plain, encoded))
    gain = plain.sign * (with_it.score - without.score)
    # Both are scored on the same rows, so the luck of those rows is not in their difference.
    margin = metrics.Z90 * float(np.linalg.norm(encoded.curve.influence - plain.curve.influence))
    helps = gain > margin
    needed = (plain.rows_to_score(with_it.score, chance) if helps else rows for chance in (0.5, 0.05))
    saved, least_saved = (None if count is None else round_count(max(count - rows, 0)) for count in needed)
    return EncoderComparison(
        encoder=encoder,
        without=without,
        with_encoder=with_it,
        gain=gain,
        gain_low=gain - margin,
        gain_high=gain + margin,
        beats_more_data=helps and gain > _forecast(plain, 2).gain,
        labels_saved=saved,
        labels_saved_low=least_saved,
        money_saved=None if price is None or saved is None else price * saved,
        rows_to_match=encoded.rows_to_score(without.score) if helps else None,
        curve_without=_measured(plain.curve, metric),
        curve_with_encoder=_measured(encoded.curve, metric),
    )


def _levels_off(curve: MeasuredCurve, smooth: SmoothedCurve, rows: int, little: float) -> int:
    """The fewest rows that would score nearly as well as all of them."""
    sizes = np.geomspace(curve.sizes[0], rows, 200)
    is_near = np.median(smooth.between(sizes, np.array([rows])), axis=0) < little
    return round_count(sizes[is_near.argmax()])


def _point(size: int, quantiles: np.ndarray) -> Point:
    low, middle, high = quantiles.tolist()
    return Point(int(size), middle, low, high)


def _measured(curve: MeasuredCurve, metric: str) -> list[Point]:
    scores = map(metrics.with_error, [metric] * len(curve.sizes), curve.scores, curve.errors)
    return [
        _point(size, np.clip([score.low, score.value, score.high], *span(metric)))
        for size, score in zip(curve.sizes, scores, strict=True)
    ]


def _gains(curve: MeasuredCurve, smooth: SmoothedCurve, sign: int) -> list[Gain]:
    between = np.sqrt(curve.sizes[1:] * curve.sizes[:-1].astype(float)).round()
    measured = sign * np.diff(curve.scores) / np.diff(curve.sizes)
    smoothed = np.quantile(smooth.per_record(between), MIDDLE_90, axis=0).T.tolist()
    return [
        Gain(int(size), middle, low, high, float(seen))
        for size, (low, middle, high), seen in zip(between, smoothed, measured, strict=True)
    ]
