"""Compares a vendor's invoice with the ledger, and settles the orders in doubt that it speaks for."""

import re
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from acquire.core import values
from acquire.core.errors import InputError, suggest
from acquire.core.money import ZERO, exact
from acquire.ledger.status import writing_in_view
from acquire.ledger.store import Ledger, now

_COLUMNS = {
    "order": ("order_id", "order", "order_key", "key", "idempotency_key", "reference"),
    "amount": ("amount", "total", "cost", "charge", "charged"),
    "source": ("source", "vendor"),
}
_HALF_CENT = Decimal("0.005")
_ORDERS = """
    SELECT order_id, source, state, coalesce(booked, 0), coalesce(unsettled, 0)
    FROM orders LEFT JOIN (
        SELECT order_id, sum(amount) AS booked, sum(amount) FILTER (reason != 'settlement') AS unsettled
        FROM charges GROUP BY order_id
    ) USING (order_id) ORDER BY number
"""


class Booked(NamedTuple):
    order_id: str
    source: str
    state: str
    amount: Decimal
    most: Decimal  # before any settlement


def reconcile(path: Path, invoice: pa.Table, source: str | None, complete: bool, dry_run: bool) -> dict[str, Any]:
    lines = _read(invoice)
    with writing_in_view(path) as ledger:
        orders = {row[0]: Booked(*row) for row in ledger.rows(_ORDERS)}
        known = {values.fold(order.source): order.source for order in orders.values()}
        if source and values.fold(source) not in known:
            raise InputError(f'No order has been sent to "{source}".{suggest(source, known.values())}')
        named = {known.get(values.fold(name)) for name in [source, *(line[2] for line in lines)] if name}
        covered = sorted(filter(None, named | {orders[key].source for key, *_ in lines if key in orders}))
        if not covered:
            raise InputError(
                "The invoice names no order and no source of this campaign. Say whose it is with --source."
            )
        billed = defaultdict(list)
        for key, amount, _ in lines:
            billed[key].append(amount)
        mine = [order for order in orders.values() if order.source in covered]
        is_itemised = any(billed)
        settled = _settlements(mine, billed, complete) if is_itemised else {}
        if not dry_run:
            _book(ledger, {orders[key]: amount for key, amount in settled.items()})
        after = [
            order._replace(amount=settled[order.order_id], state="settled") if order.order_id in settled else order
            for order in mine
        ]
        invoiced, booked = sum((line[1] for line in lines), ZERO), sum((order.amount for order in after), ZERO)
        return {
            "sources": covered,
            "invoiced": exact(invoiced),
            "booked": exact(booked),
            "difference": exact(invoiced - booked),
            "settled": [
                {
                    "order_id": key,
                    "source": orders[key].source,
                    "booked": exact(orders[key].amount),
                    "settled": exact(amount),
                }
                for key, amount in settled.items()
            ],
            "differences": _differences(after, billed) if is_itemised else [],
            "in_doubt": [order.order_id for order in after if order.state == "in_doubt"],
        }


def _settlements(orders: list[Booked], billed: dict[str, list[Decimal]], complete: bool) -> dict[str, Decimal]:
    """What each order in doubt turns out to have cost. It is never more than was reserved for it."""
    settled = {}
    has_strangers = bool(billed.keys() - {order.order_id for order in orders})  # one may be a doubtful order, mistyped
    for source in {order.source for order in orders}:
        mine = [order for order in orders if order.source == source]
        listed = [place for place, order in enumerate(mine) if order.order_id in billed]
        # An order that is missing was not charged only if the invoice's period surely takes it in.
        first, last = (listed[0], listed[-1]) if listed else (0, -1)
        first = first if any(order.state == "delivered" and order.amount for order in mine[:first]) else 0
        for place, order in enumerate(mine):
            is_billed = order.order_id in billed
            amount = max(min(sum(billed.get(order.order_id, ()), ZERO), order.most), ZERO)
            is_decided = order.state == "in_doubt" and (
                is_billed or complete or (first <= place <= last and not has_strangers)
            )
            if is_decided or (order.state == "settled" and is_billed and amount != order.amount):
                settled[order.order_id] = round(amount, 9)
    return settled


def _book(ledger: Ledger, settled: dict[Booked, Decimal]) -> None:
    with ledger.transaction():
        for order, amount in settled.items():
            if amount != order.amount:
                ledger.insert("charges", (now(), order.source, order.order_id, "settlement", amount - order.amount))
            ledger.rows("UPDATE orders SET state = 'settled' WHERE order_id = ?", order.order_id)


def _differences(orders: list[Booked], billed: dict[str, list[Decimal]]) -> list[dict[str, Any]]:
    found, booked = [], {order.order_id: order for order in orders}
    for key in dict.fromkeys([*booked, *billed]):
        order, amounts = booked.get(key), billed.get(key, [])
        invoiced, ours = sum(amounts, ZERO), order.amount if order else ZERO
        is_rounding = bool(amounts) and invoiced == round(invoiced, 2) and abs(invoiced - ours) <= _HALF_CENT
        if invoiced == ours or is_rounding:
            continue
        if not order or not amounts:
            problem = "not on the invoice" if order else "not in the ledger"
        else:
            problem = "billed twice" if amounts.count(ours) > 1 else "another amount"
        problem += (
            f", {order.state.replace('_', ' ')}" if order and order.state in ("open", "in_doubt", "refused") else ""
        )
        found.append(
            {
                "order_id": key,
                "source": order and order.source,
                "problem": problem,
                "booked": exact(ours),
                "invoiced": exact(invoiced),
            }
        )
    return found


def _read(invoice: pa.Table) -> list[tuple[str, Decimal, str]]:
    """Each line's order, amount and source, without the line that totals them."""
    cells = {}
    for key, spellings in _COLUMNS.items():
        name = next(filter(None, (values.find_column(invoice.column_names, spelling) for spelling in spellings)), None)
        if key == "amount" and not name:
            raise InputError(f'The invoice needs a column "amount", and has {", ".join(invoice.column_names)}.')
        cells[key] = (
            [(cell or "").strip() for cell in values.as_text(invoice[name]).to_pylist()]
            if name
            else [""] * len(invoice)
        )
    lines = []
    for row, (order, text, source) in enumerate(zip(cells["order"], cells["amount"], cells["source"], strict=True), 1):
        if not text and order:
            raise InputError(f"Line {row} of the invoice, order {order}, has no amount.")
        if text and not any(re.fullmatch(r"(grand |sub-?)?(total|sum)s?:?", cell.lower()) for cell in (order, source)):
            lines.append((order.lower(), _amount(text, row), source))
    if len(lines) > 1 and not lines[-1][0] and lines[0][0] and lines[-1][1] == sum(line[1] for line in lines[:-1]):
        lines.pop()
    return lines


def _amount(text: str, row: int) -> Decimal:
    bare = re.sub(r"\$|USD|\s", "", text).replace("\N{MINUS SIGN}", "-")
    bare = f"-{bare[1:-1]}" if bare.startswith("(") and bare.endswith(")") else bare
    if not re.fullmatch(r"[-+]?(\d{1,12}|[1-9]\d{0,2}(,\d{3})+(?=\.)|(?=\.\d))(\.\d*)?(e[-+]?\d{1,2})?", bare, re.I):
        hint = (
            ' If its comma is a decimal point, write the amounts without a currency sign and pass --decimal ",".'
            if "," in text
            else ""
        )
        raise InputError(f'Line {row} of the invoice has the amount "{text}", which is not a number of dollars.{hint}')
    return Decimal(bare.replace(",", ""))
