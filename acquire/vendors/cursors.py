"""Finds where each connector left off: in this campaign, under an earlier name, or in an earlier campaign."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from acquire.core.errors import Faults
from acquire.ledger.facts import OrderRow
from acquire.records.earlier import EarlierCampaign
from acquire.records.open_ledger import OpenLedger
from acquire.records.specification import fitting
from acquire.vendors.live_source import LiveSource, OrderOption, SecretJson, Seller


def find_cursors(sellers: Sequence[Seller], opened: OpenLedger, faults: Faults) -> None:
    by_source, names = defaultdict(list), {seller.name for seller in sellers}
    for order in opened.facts.orders:
        if order.next_cursor:
            by_source[order.source].append(order)
    renamed = [order for name, orders in by_source.items() if name not in names for order in orders]
    for seller in sellers:
        if not seller.connector:
            continue
        begun = _resume(seller, by_source[seller.name], renamed, opened)
        if isinstance(seller, LiveSource):
            _take_over(seller, begun, opened, faults)
            _tell_connector(seller, opened)
    faults += opened.view.owned.predecessors.faults()


def _resume(seller: Seller, own: list[OrderRow], renamed: list[OrderRow], opened: OpenLedger) -> set[OrderOption]:
    """A cursor belongs to its listing, so an edited query starts anew, and a renamed source goes on.

    Returns the options that have a cursor.
    """
    if seller.listing and any(order.listing for order in own):  # format 1 kept no listings
        own = [order for order in own if order.listing == seller.listing]
    renamed = [order for order in renamed if seller.listing and order.listing == seller.listing]
    orders = [order for order in [*renamed, *own] if order.task == seller.task]
    by_option = _by_option(seller, orders, opened)
    for option, its in by_option.items():
        if expired := [at for at, order in enumerate(its) if order.next_cursor == "null"]:
            option.expired_at = max(order.received_before + order.delivered for order in its[: expired[-1] + 1])
        if in_turn := [order for order in _by_offset(its) if not order.is_ahead]:
            option.received = in_turn[-1].received_before  # all before it had come, and after it there may be gaps
            for order in _by_offset(its):
                option.count_on(order.received_before, int(order.next_cursor or 0))
        else:
            option.cursor, option.received = _place_after(its)
    return set(by_option)


def _by_option(seller: Seller, orders: list[OrderRow], opened: OpenLedger) -> dict[OrderOption, list[OrderRow]]:
    by_target = defaultdict(list)
    for order in orders:
        if order.target or not order.group:
            by_target[order.target].append(order)
    return {option_of(seller, its[0], opened): its for its in by_target.values()}


def option_of(seller: Seller, order: OrderRow, opened: OpenLedger) -> OrderOption:
    """How an order was placed. The ledger keeps its group's values, but not the test of which rows fit them."""
    if order.lines:
        return seller.lined
    if not order.target or not isinstance(seller, LiveSource):
        return seller.option_for(None)
    (group,) = order.asked_for
    has_values = partial(fitting, replace(group, where=None), source=seller.rules, rules=opened.view.rules)
    return seller.option_for(replace(group, fits=has_values))


def _by_offset(orders: list[OrderRow]) -> list[OrderRow]:
    """The orders since the cursor began to count, if any of them was placed before the last had ended."""
    counting = list(takewhile(lambda order: (order.next_cursor or "").isdigit(), reversed(orders)))[::-1]
    return counting if any(order.is_ahead for order in counting) else []


def _tell_connector(source: LiveSource, opened: OpenLedger) -> None:
    json = SecretJson(opened.campaign.secrets, opened.facts.ledger.campaign)
    if source.connector and source.connector.has("resume"):
        begun = [option for option in source.every_option if option.cursor != "null" and not option.has_lines]
        source.connector.call(source.connector.source.resume, {each.group: json.load(each.cursor) for each in begun})


def _place_after(orders: list[OrderRow]) -> tuple[str, int]:
    """The cursor that these orders, oldest first, have left, and how many records it has passed."""
    if counting := _by_offset(orders):
        furthest = max(int(order.next_cursor or 0) for order in counting)
        return str(furthest), furthest
    last = orders[-1]
    cursor = last.next_cursor or "null"
    if last.state != "delivered" and cursor.isdigit():  # its records were lost with a newer ledger
        return cursor, int(cursor)
    return cursor, last.received_before + last.delivered


def _take_over(source: LiveSource, begun: set[OrderOption], opened: OpenLedger, faults: Faults) -> None:
    """From the ledger that the source's own `after` names, or else from whichever has got furthest."""
    predecessors = opened.view.owned.predecessors
    named = predecessors.of_source.get(source.origin)
    for earlier in [named] if named else predecessors:
        orders = _orders_to(source, earlier, opened)
        if named and not orders:
            orders = [order for order in earlier.orders if order.source == source.name and order.next_cursor]
        if named and not orders and not begun:
            faults.append(
                f"[sources.{source.name}] after: {source.rules.spec.after} bought nothing from a source with "
                "this one's name or settings."
            )
        # Format 1 kept only the name of an order's group.
        by_name = [(each, [order for order in orders if order.group == each.group_name]) for each in source.options[1:]]
        for option, its in [*_by_option(source, orders, opened).items(), *by_name]:
            if option not in begun:
                _move_on(option, its, earlier, opened)


def _orders_to(source: LiveSource, earlier: EarlierCampaign, opened: OpenLedger) -> list[OrderRow]:
    """Those for the same listing or, failing that, to a source with the same settings. With no listing, a name does."""
    orders = [order for order in earlier.orders if order.next_cursor and order.task != "labels"]
    if source.listing and (listed := [order for order in orders if order.listing == source.listing]):
        return listed
    names = [name for name, todays in earlier.todays_names.items() if todays == source.name]
    if source.listing:
        settings = opened.view.stored.history.settings(source.name)
        names = [name for name in names if earlier.history.settings(name) == settings]
    return [order for order in orders if order.source in names]


def _move_on(option: OrderOption, orders: list[OrderRow], earlier: EarlierCampaign, opened: OpenLedger) -> None:
    if orders:
        secrets, (cursor, received) = opened.campaign.secrets, _place_after(orders)
        theirs, ours = SecretJson(secrets, earlier.campaign), SecretJson(secrets, opened.facts.ledger.campaign)
        if received > option.received:
            option.cursor, option.received = ours.dump(theirs.load(cursor)), received
