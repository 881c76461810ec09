"""Brings a ledger that was restored from a backup up to date with the orders that were sent since."""

import threading
from collections.abc import Callable

from acquire.core.errors import InputError
from acquire.engine.orders.dispatcher import OrderDispatcher
from acquire.ledger.accounts import TRAINING
from acquire.ledger.facts import OrderRow
from acquire.ledger.sent_log import SentLog, SentOrder
from acquire.records.open_ledger import OpenLedger
from acquire.vendors.connect import Sellers


def recover_orders(opened: OpenLedger, say: Callable[[str], None]) -> None:
    """Those that may have been billed are left open, so the run collects them again or books them in doubt."""
    known, lacking = {order.order_id: order for order in opened.accounts.open.values()}, 0
    for sent in SentLog(opened.facts).unfinished():
        last, order = sent.last, known.get(sent.first.order_id)
        if order is None:
            order, lacking = _add(sent, opened), lacking + 1
        elif last.ticket and not order.ticket:
            order.ticket = last.ticket
            opened.journal.order(order)
        if last.state == "refused" or (last.state == "cancelled" and not last.delivered):
            opened.accounts.close(order, last.state)
        elif last.state == "in_doubt":  # later orders may have bought the same records
            order.resend_until = None
    if lacking:
        say(
            f"This ledger is an older copy: it lacks {lacking:,} orders that were sent. "
            "They are collected again where that is free, and are otherwise in doubt."
        )
        opened.save_view()
        opened.journal.commit()


def recover_local_spend(opened: OpenLedger, sellers: Sellers, say: Callable[[str], None]) -> None:
    """Files are read in a seeded order, so taking as many rows again gives those that were paid for."""
    if lacking := opened.lacking_totals():
        say("This ledger is an older copy: it lacks rows of files, or training runs. They are booked again.")
        orders = OrderDispatcher(opened, sellers, threading.Event(), say)
        for name, (records, _) in lacking.items():
            source = sellers.by_name.get(name)
            while source and source.file and (priced := orders.price(source.options[0], records, opened.accounts.left)):
                orders.place([priced], None)
                records -= priced.count
        for name, (_, nanos) in opened.lacking_totals().items():
            if nanos:
                opened.accounts.charge(name, None, "training" if name == TRAINING else "restored", nanos)
    opened.unbooked = 0
    log_local_spend(opened)


def log_local_spend(opened: OpenLedger) -> None:
    opened.journal.commit()
    SentLog(opened.facts).add_totals(opened.local_totals())


def _add(sent: SentOrder, opened: OpenLedger) -> OrderRow:
    order, facts, todays_name = sent.first, opened.facts, opened.view.stored.history.todays_name
    order.source, order.origin = todays_name(order.source), todays_name(order.origin)
    if order.origin not in (*opened.view.rules.sources, *opened.view.rules.labellers):
        raise InputError(
            f"This ledger is older than an order to {order.origin}. Put that source back in {opened.campaign.name}."
        )
    order.number, order.plan, order.version = len(facts.orders), 0, opened.version.version
    order.next_cursor, order.ticket = sent.last.next_cursor, sent.last.ticket
    worst_case, order.reserved = order.reserved, 0
    opened.accounts.reopen(order, worst_case)
    lost = [record for record in sent.records if record >= facts.next_record]
    if order.task == "labels" and (lost or not sent.records):  # its labels could not be told from other records'
        order.resend_until = order.ticket = None
    for record in sent.records:
        if record < facts.next_record:
            opened.journal.add("label_requests", record, order.number)
    return order
