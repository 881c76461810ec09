"""Makes the connectors that a campaign names, checks their settings, and gives each its prices."""

import inspect
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from acquire.campaign import prices
from acquire.campaign.spec import MOST_SOURCES, Loaded, SourceSpec
from acquire.campaign.spec import Vendor as Terms
from acquire.core import plugins, values
from acquire.core.errors import AcquireError, InputError, suggest
from acquire.engine.orders.line import Line
from acquire.engine.orders.shelf import Shelf
from acquire.engine.orders.vendor import Vendor
from acquire.records.identity import OWNED
from acquire.records.intake import Intake, Origin
from acquire.sources.base import Context, Order, Source
from acquire.sources.file import File


def connect(loaded: Loaded, intake: Intake, stack: ExitStack) -> list[Vendor]:
    """A vendor for each source, each value of a `split_by` included. Nothing is spent."""
    vendors = []
    for number, (name, spec) in enumerate(loaded.spec.sources.items(), OWNED + 1):
        place = f"[sources.{name}]"
        origin = Origin(number, name, spec.kind, loaded.spec.pool_of(name), loaded.folder, spec, spec.labelled_later)
        line = _open(spec, name, place, loaded, stack)
        with blaming(place):
            found = (
                _parts(line.source, origin, intake) if isinstance(line.source, File) else [_whole(line, origin, intake)]
            )
        if spec.labelled_later:
            labeller = _labeller(spec, found[0].origin, loaded, intake, stack)
            for vendor in found:
                vendor.labeller = labeller
        vendors += found
    if len(vendors) > MOST_SOURCES:
        raise InputError(f"there are {len(vendors):,} sources, and the limit is {MOST_SOURCES:,}.")
    names = [vendor.name for vendor in [*vendors, *{vendor.labeller for vendor in vendors}] if vendor]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f'two sources are called "{name}". Rename one.')
    return vendors


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Name the place in the campaign file of whatever goes wrong inside."""
    try:
        yield
    except AcquireError as error:
        raise type(error)(str(error) if str(error).startswith("[") else f"{place}: {error}") from None
    except Exception as error:
        raise InputError(f"{place}: {type(error).__name__}: {error}") from None


def _open(terms: Terms, name: str, place: str, loaded: Loaded, stack: ExitStack) -> Line:
    data = loaded.spec.data

    def make() -> Source:
        source = kind if isinstance(kind, Source) else kind(**settings)
        source.context = Context(name, loaded.folder, loaded.spec.seed, data.label, tuple(data.id), data.media)
        source.open()
        return source

    with blaming(place):
        kind = plugins.load(terms.type, loaded.folder, "acquire.sources") if isinstance(terms.type, str) else terms.type
        cls = kind if inspect.isclass(kind) else type(kind)
        if not issubclass(cls, Source):
            raise InputError(f'type "{terms.type}" is not a subclass of acquire.Source.')
        settings = _settings(cls if kind is cls else Source, terms)
        line = Line(make, terms.retries)
        stack.callback(line.close)
        for method in ("submit", "poll") if line.source.slow else ("fetch",):
            if getattr(cls, method) is getattr(Source, method):
                raise InputError(f"{cls.__name__} has no `{method}` method.")
        if (line.source.max_order or math.inf) < terms.min_order:
            raise InputError(f"min_order = {terms.min_order}, but one order brings at most {line.source.max_order}.")
    return line


def _settings(cls: type[Source], terms: Terms) -> dict[str, Any]:
    """The keys that the engine does not know, checked against the connector's `__init__`."""
    given, parameters = dict(terms.model_extra or {}), inspect.signature(cls).parameters.values()
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        for key in given.keys() - named:
            raise InputError(f'unknown key "{key}".{suggest(key, [*named, *type(terms).model_fields])}')
    # A connector may ask for one of the engine's own keys too, as one that keeps books does for the price.
    shared = {key: getattr(terms, key) for key in terms.model_fields_set & named.keys() - {"type"}}
    try:
        hints = get_type_hints(cls.__init__)
    except NameError:
        hints = {}
    given |= shared
    for key, parameter in named.items():
        if key not in given and parameter.default is parameter.empty:
            raise InputError(f"{key} is missing.")
        if key in given and key in hints:
            given[key] = _checked(key, given[key], hints[key])
    return given


def _checked(key: str, value: Any, hint: Any) -> Any:
    try:
        return TypeAdapter(list[hint], config=ConfigDict(arbitrary_types_allowed=True)).validate_python([value])[0]
    except ValidationError as error:
        problem = error.errors()[0]["msg"].replace("Input should", "should")
        raise InputError(f"{key} {problem}, but is {value!r:.60}.") from None


def _whole(line: Line, origin: Origin, intake: Intake) -> Vendor:
    spec = origin.spec
    assert spec
    if spec.split_by:
        raise InputError('split_by needs type = "file". List the other vendor once for each part.')
    vendor = _priced(origin.name, str(spec.price), origin, intake)
    vendor.line, supply = line, line.call(line.source.supply)
    vendor.metered = line.worst_case(Order("", 10)) / 10e9
    vendor.limit = min(vendor.limit, math.inf if supply is None else supply)
    return vendor


def _parts(file: File, origin: Origin, intake: Intake) -> list[Vendor]:
    spec = origin.spec
    assert spec
    origin = replace(origin, folder=file.dataset.folder, on_hand=True, dates=file.options.get("dates"))
    for column in spec.rename:
        if not values.find_column(file.dataset.columns, column):
            raise InputError(f'rename: there is no column "{column}".{suggest(column, file.dataset.columns)}')
    theirs = {ours: column for column, ours in spec.rename.items()}
    parts = file.split(theirs.get(spec.split_by, spec.split_by)) if spec.split_by else [""]
    if not file.sizes.sum():
        raise InputError("the file has no rows.")
    listed = spec.price if isinstance(spec.price, dict) else {"*": spec.price}
    by_part = {values.fold(part): price for part, price in listed.items()}
    for part in by_part.keys() - {"*", *map(values.fold, parts)}:
        raise InputError(f'price: no row has {spec.split_by} = "{part}".{suggest(part, parts)}')
    vendors = []
    for number, part in sorted(enumerate(parts), key=lambda pair: pair[1]):
        if (price := by_part.get(values.fold(part), by_part.get("*"))) is None:
            raise InputError(f'price: there is none for "{part}". Add it, or "*" for all the rest.')
        vendor = _priced(f"{origin.name}/{part}" if part else origin.name, price, origin, intake)
        vendor.shelf = Shelf(file, number, origin, intake)
        vendor.limit = vendor.limit if file.replace else min(vendor.limit, vendor.shelf.size)
        vendors.append(vendor)
    return vendors


def _priced(name: str, price: str, origin: Origin, intake: Intake) -> Vendor:
    spec, measure, place = origin.spec, intake.measure, f"[sources.{origin.name}]"
    assert spec
    tariff = prices.source_tariff(price, spec, measure, place)
    if spec.max_size is not None:
        tariff = replace(tariff, largest=float(measure.in_units(spec.max_size, f"{place} max_size")))
    elif tariff.per_unit and not origin.on_hand:
        raise InputError(
            f"the price goes by size, so give max_size, the most {measure.unit} that one record is paid for."
        )
    limit = math.inf if spec.limit is None else measure.records(spec.limit, f"{place} limit")
    return Vendor(name, origin, spec, tariff, limit=limit)


def _labeller(spec: SourceSpec, origin: Origin, loaded: Loaded, intake: Intake, stack: ExitStack) -> Vendor:
    name, place = f"{origin.name}/labels", f"[sources.{origin.name}] labeller"
    terms = spec.labeller if isinstance(spec.labeller, Terms) else Terms()
    tariff = prices.label_tariff(spec.label_price or "0", terms, intake.measure, place)
    line = _open(terms, name, place, loaded, stack) if isinstance(spec.labeller, Terms) else None
    return Vendor(name, origin, terms, tariff, line, is_labeller=True)
