"""Finds where each connector left off: in this campaign, under an earlier name, or in an earlier campaign."""

from collections import defaultdict
from collections.abc import Sequence

from acquire.core.errors import Faults
from acquire.ledger.facts import OrderRow
from acquire.records.earlier import EarlierCampaign
from acquire.records.open_ledger import OpenLedger
from acquire.vendors.live_source import LiveSource, OrderOption, SecretJson, Seller


def find_cursors(sellers: Sequence[Seller], opened: OpenLedger, faults: Faults) -> None:
    by_source, names = defaultdict(list), {seller.name for seller in sellers}
    for order in opened.facts.orders:
        if order.next_cursor:
            by_source[order.source].append(order)
    renamed = [order for name, orders in by_source.items() if name not in names for order in orders]
    for seller in sellers:
        if seller.connector and not _resume(seller, by_source[seller.name], renamed) and isinstance(seller, LiveSource):
            _take_over(seller, opened, faults)
    faults += opened.view.owned.predecessors.faults()


def _resume(seller: Seller, own: list[OrderRow], renamed: list[OrderRow]) -> bool:
    """A cursor belongs to its listing, so an edited query starts anew, and a renamed source goes on."""
    if seller.listing and any(order.listing for order in own):  # format 1 kept no listings
        own = [order for order in own if order.listing == seller.listing]
    renamed = [order for order in renamed if seller.listing and order.listing == seller.listing]
    orders = [order for order in [*renamed, *own] if order.task == seller.task]
    by_target = defaultdict(list)
    for order in orders:
        by_target[order.target].append(order)
    for option in seller.options:
        if by_target[option.target]:
            option.cursor, option.received = _place_after(by_target[option.target])
    return bool(orders)


def _place_after(orders: list[OrderRow]) -> tuple[str, int]:
    """The cursor that these orders, oldest first, have left, and how many records it has passed."""
    last = orders[-1]
    cursor = last.next_cursor or "null"
    if last.state != "delivered" and cursor.isdigit():  # its records were lost with a newer ledger
        return cursor, int(cursor)
    return cursor, last.received_before + last.delivered


def _take_over(source: LiveSource, opened: OpenLedger, faults: Faults) -> None:
    """From the ledger that the source's own `after` names, or else from whichever has got furthest."""
    predecessors = opened.view.owned.predecessors
    named = predecessors.of_source.get(source.origin)
    for earlier in [named] if named else predecessors:
        orders = _orders_to(source, earlier, opened)
        if named and not orders:
            orders = [order for order in earlier.orders if order.source == source.name and order.next_cursor]
        if named and not orders:
            faults.append(
                f"[sources.{source.name}] after: {source.rules.spec.after} bought nothing from a source with "
                "this one's name or settings."
            )
        for option in source.options:
            _move_on(option, orders, earlier, opened)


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
    if orders := [order for order in orders if order.target == option.target or order.group == option.group_name]:
        secrets, (cursor, received) = opened.campaign.secrets, _place_after(orders)
        theirs, ours = SecretJson(secrets, earlier.campaign), SecretJson(secrets, opened.facts.ledger.campaign)
        if received > option.received:
            option.cursor, option.received = ours.dump(theirs.load(cursor)), received
