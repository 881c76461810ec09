"""Finds where each connector left off: in this campaign, under an earlier name, or in an earlier campaign."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from acquire.campaign.history import SourceHistory
from acquire.core.errors import AcquireError, Faults, InputError, error_context
from acquire.ledger.earlier import EarlierLedger, read_earlier
from acquire.ledger.facts import OrderRow
from acquire.records.identity import OWNED, VALIDATION
from acquire.records.open_ledger import OpenLedger
from acquire.vendors.live_source import LiveSource, SecretJson


def find_cursors(sources: list[LiveSource], opened: OpenLedger, faults: Faults) -> None:
    latest = {(order.source, order.listing, order.target): order for order in opened.facts.orders if order.next_cursor}
    orders = sorted(latest.values(), key=lambda order: order.number)
    names, read = {source.name for source in sources}, cache(read_earlier)
    for source in (source for source in sources if source.connector):
        if not _resume(source, orders, names) and not source.is_labeller:
            with faults.gathering(), error_context(f"[sources.{source.name}] after"):
                _take_over(source, opened, read)


def _resume(source: LiveSource, orders: list[OrderRow], names: set[str]) -> bool:
    """A cursor belongs to its listing, so an edited query starts anew, and a renamed source goes on."""
    own = [order for order in orders if order.source == source.name]
    if source.listing and any(order.listing for order in own):  # format 1 kept no listings
        own = [order for order in own if order.listing == source.listing]
    renamed = [
        order for order in orders if source.listing and order.listing == source.listing and order.source not in names
    ]
    last = {order.target: order for order in [*renamed, *own] if order.task == source.task}
    for option in source.options:
        if (order := last.get(option.target)) and order.next_cursor:
            option.cursor, option.received = order.next_cursor, order.received_before + order.delivered
            if order.state != "delivered" and option.cursor.isdigit():  # its records were lost with a newer ledger
                option.received = int(option.cursor)
    return bool(last)


def _take_over(source: LiveSource, opened: OpenLedger, read: Callable[[Path], EarlierLedger]) -> None:
    """From the ledger that `after` names or, without it, from any nearby whose records are owned here."""
    view, campaign = opened.view, opened.campaign
    if named := source.rules.spec.after:
        earlier = read((campaign.folder / named).with_suffix(".duckdb"))
        if not (names := _names_in(earlier, source, opened) or {source.name} & earlier.samples.keys()):
            raise InputError(f"{named} bought nothing from a source with this one's name or settings.")
        return _move_on(source, earlier, names, opened)
    folders = {campaign.ledger.parent, *(rules.folder.resolve() for rules in view.owned.sources.values())}
    for path in sorted(path for folder in folders for path in folder.glob("*.duckdb")) if view.owned.batches else ():
        with suppress(AcquireError):  # it may be no ledger at all
            if path != campaign.ledger:
                earlier = read(path)
                names = {
                    name for name in _names_in(earlier, source, opened) if _is_owned(earlier, name, source, opened)
                }
                _move_on(source, earlier, names, opened)


def _names_in(earlier: EarlierLedger, source: LiveSource, opened: OpenLedger) -> set[str]:
    """What the earlier campaign called this source, going by its settings or its listing."""
    history, settings = SourceHistory(earlier.texts), opened.view.stored.history.settings(source.name)
    by_settings = {name for name in earlier.samples if history.settings(history.todays_name(name)) == settings}
    by_listing = {
        order["source"] for order in earlier.orders if source.listing and order.get("listing") == source.listing
    }
    return (by_settings | by_listing) & earlier.samples.keys()


def _is_owned(earlier: EarlierLedger, name: str, source: LiveSource, opened: OpenLedger) -> bool:
    keys = opened.view.rules.identity.keys(earlier.samples[name], source.rules.number)
    owners = opened.view.known.owner(keys, source.rules.number)
    return bool(((owners == OWNED) | (owners == VALIDATION)).any())


def _move_on(source: LiveSource, earlier: EarlierLedger, names: set[str], opened: OpenLedger) -> None:
    secrets = opened.campaign.secrets
    theirs, ours = SecretJson(secrets, earlier.campaign), SecretJson(secrets, opened.facts.ledger.campaign)
    for option in source.options:
        if orders := [
            order for order in earlier.orders if order["source"] in names and order["group"] == option.group_name
        ]:
            before = orders[-1].get("received_before", sum(order["delivered"] for order in orders[:-1]))
            if (received := before + orders[-1]["delivered"]) > option.received:
                option.cursor, option.received = ours.dump(theirs.load(orders[-1]["next_cursor"])), received
