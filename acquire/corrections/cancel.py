"""Closes open orders, and frees what was committed for them."""

import threading
from collections.abc import Callable
from typing import Any

from acquire.core.errors import AcquireError, InputError, listed, suggest
from acquire.core.money import exact, from_nanos
from acquire.engine.buying.market import Market
from acquire.engine.orders.dispatcher import OrderDispatcher
from acquire.ledger.facts import OrderRow
from acquire.records.open_ledger import OpenLedger
from acquire.vendors.connector_thread import ConnectorThread


def find_orders(opened: OpenLedger, source: str | None, key: str | None) -> list[OrderRow]:
    open_ = list(opened.accounts.open.values())
    if found := [
        order for order in open_ if source in (order.source, order.origin) or order.order_id == (key or "").lower()
    ]:
        return found
    names = [f"{order.order_id} to {order.source}" for order in open_]
    near = suggest(source, {order.source for order in open_}) if source else ""
    problem = f'No open order is to "{source}".' if source else f'No open order has the key "{key}".'
    raise InputError(f"{problem}{near} Open: {listed(names) or 'none'}.")


def cancel(market: Market, orders: list[OrderRow], say: Callable[[str], None]) -> dict[str, Any]:
    """What has been delivered is collected and paid for first. The source gets no more orders until reopened."""
    opened, committed = market.opened, market.accounts.committed
    dispatcher = OrderDispatcher(market, threading.Event(), say)
    dispatcher.resume()
    dispatcher.polls = {order: when for order, when in dispatcher.polls.items() if order in orders and order.ticket}
    metered = {order for order in list(dispatcher.polls) if _tell_to_stop(order, dispatcher).has("worst_case")}
    while dispatcher.wait(for_slow=False, for_pauses=False):
        pass
    for order in dispatcher.receiver.unread:
        raise AcquireError(
            f"{order.source} could not say what it has delivered, so the order is still open: {order.note}\n"
            "Try again. To close it without asking, first take the source out of the campaign file."
        )
    for order in orders:
        if order.state == "open" and not order.ticket:
            dispatcher.receiver.doubt(order, "It was cancelled before the reply came.")
            dispatcher.sent.add(order, [])
        elif order.state == "open" and order not in metered:  # a meter's bill is still to come
            dispatcher.receiver.close(order, "cancelled")
            dispatcher.sent.add(order, [])
        opened.journal.event(opened.version.version, order.source, None, "cancelled", order.order_id)
    shown = ("order_id", "source", "count", "delivered", "state")
    return {
        "orders": [{key: getattr(order, key) for key in shown} for order in orders],
        "freed": exact(from_nanos(committed - market.accounts.committed)),
        "currency": opened.spec.currency,
    }


def _tell_to_stop(order: OrderRow, dispatcher: OrderDispatcher) -> ConnectorThread:
    connector, ticket = dispatcher.options[order].source.connector, dispatcher.receiver.json.load(order.ticket or "")
    assert connector
    try:
        connector.call(connector.source.cancel, dispatcher.as_sent(order), ticket)
    except Exception as error:
        raise AcquireError(f"{order.source} could not be told to stop, so the order is still open: {error}") from None
    return connector
