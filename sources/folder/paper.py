"""The purchase order, in words that can be sent on to the vendor as they are."""

from dataclasses import dataclass
from datetime import date
from decimal import ROUND_CEILING, Decimal

from acquire.core import money, units
from acquire.sources.base import Context, Group, Order, Terms
from acquire.sources.folder.sheet import TO_LABEL, Sheet
from acquire.sources.labelling import NO_TAGS

FIRST_PART = 20  # records that are asked for early, so that a misunderstanding shows before the rest is made
LARGE_ORDER = 2 * FIRST_PART
USUAL_NAME = "campaign"  # of a campaign's file, which tells the vendor nothing
CENT = Decimal("0.01")


@dataclass(frozen=True)
class Paper:
    """What every order to one vendor says."""

    buyer: str
    instructions: str
    accept: str | None
    licence: str | None

    def write(self, order: Order, context: Context, today: date) -> str:
        terms, thing = order.terms, "record" if order.records is None else "label"
        heading = {
            "Date": today,
            "Buyer": self.buyer,
            "Vendor": context.name,
            "Campaign": terms and terms.campaign != USUAL_NAME and terms.campaign,
            "Due": terms and terms.due,
        }
        sections = [
            [f"Purchase order {order.key}", *_fields(heading)],
            _wanted(order, thing),
            _prices(terms, order.count, thing) if terms else [],
            _fields({"Accepted only if": self.accept, "Licence": self.licence}),
            _limits(context) if order.records is None else [],
            [self.instructions] if self.instructions else [],
            _how_to_deliver(order, context) if order.records is None else _how_to_label(Sheet(order.records, context)),
            [
                "Nothing beyond the number wanted is paid for.",
                "If you have no more, make an empty file named CLOSED here.",
            ],
        ]
        return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _fields(fields: dict[str, object]) -> list[str]:
    return [f"{name}: {value}" for name, value in fields.items() if value]


def _wanted(order: Order, thing: str) -> list[str]:
    lines = order.lines or []
    if len(lines) <= 1:
        group = lines[0][0] if lines else order.group
        return [
            f"Wanted: {_line(order.count, thing, group, order.terms)}",
            *_fields({"Condition": group and group.where}),
        ]
    written = [f"Wanted: {_line(order.count, thing, None, order.terms)}, as follows"]
    for number, (group, count) in enumerate(lines, 1):
        written.append(f"{number:>4}. {_line(count, thing, group, order.terms)}")
        if group and group.where and group.where not in group.name:
            written.append(f"      Condition: {group.where}")
    return written


def _line(count: int, thing: str, group: Group | None, terms: Terms | None) -> str:
    line = _counted(count, thing)
    if group and (group.values or group.where):
        line += f" with {group}"
    if terms and _is_by_size(terms):
        line += f" (about {units.show(float(f'{count * terms.size:.3g}'), terms.unit)})"
    return line


def _prices(terms: Terms, count: int, thing: str) -> list[str]:
    def amount(value: Decimal) -> str:
        return money.show(value.quantize(CENT, ROUND_CEILING), terms.currency)

    unit = units.show(1, terms.unit).removeprefix("1 ") if _is_by_size(terms) else thing
    lines = []
    for records, price in terms.prices:
        tier = f", for {_counted(records, thing)}" if len(terms.prices) > 1 else ""
        lines.append(f"Price: {money.show(price, terms.currency)} per {unit}{tier}")
    if terms.premium:
        lines.append(f"Premium: {money.show(terms.premium, terms.currency)} per {thing}")
    if terms.fees:
        lines.append(f"Fees: {amount(terms.fees)}")
    if not _is_by_size(terms):
        return [*lines, f"Total: {amount(terms.total)}"]
    by_size = sum(records * price for records, price in terms.prices) * Decimal(f"{terms.size:.9g}")
    if (likely := (by_size + count * terms.premium + terms.fees).quantize(CENT)) >= terms.total.quantize(CENT):
        return [*lines, f"Total: at most {amount(terms.total)}"]
    return [*lines, f"Total: about {amount(likely)}, and at most {amount(terms.total)}"]


def _limits(context: Context) -> list[str]:
    return [
        f"At most, for one {column}: {most if isinstance(most, str) else _counted(most, 'record')}"
        for column, most in context.most_per.items()
    ]


def _how_to_deliver(order: Order, context: Context) -> list[str]:
    lines = ["Put the records in this folder, as CSV, TSV, Excel, JSON Lines or Parquet, in one file or several."]
    if order.count >= LARGE_ORDER:
        lines.append(f"Please send a first {FIRST_PART} or so early, so that they can be checked before you go on.")
    if context.id:
        lines.append(f"To correct a record, send its row again with the same {' and '.join(context.id)}.")
    return lines


def _how_to_label(sheet: Sheet) -> list[str]:
    lines = [f'Fill in the column "{sheet.label}" of {TO_LABEL}, or of a copy here. Keep "_record".']
    if not all(str(record).isascii() for record in sheet.records):
        lines.append("It is UTF-8. If Excel garbles some letters, open it through Data > From Text/CSV.")
    if sheet.needs_workers:
        lines.append(f'A record has a row for each person who is to answer. Each puts their name in "{sheet.worker}".')
    if sheet.context.classes and sheet.context.takes_tags:
        lines.append(f'Write all of these that apply, with ";" between them, or else "{NO_TAGS}":')
    elif sheet.context.classes:
        lines.append("Write one of these, in capitals or not:")
    return lines + [f"  {name}: {about}" if about else f"  {name}" for name, about in sheet.context.classes.items()]


def _is_by_size(terms: Terms) -> bool:
    return terms.unit != "record"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" if count == 1 else f"{count:,} {thing}s"
