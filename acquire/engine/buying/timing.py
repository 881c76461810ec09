"""When an order that is placed today would come, beside the campaign's deadline."""

from datetime import date, timedelta

from acquire.ledger.database import now
from acquire.vendors.live_source import OrderOption

AT_LEAST = timedelta(days=1)  # what a slow source is taken to need, where it has no `lead_time`


def lead_time(option: OrderOption) -> timedelta | None:
    """With its labeller's. It is None if a slow one of them has no `lead_time`."""
    times = [party.source.terms.lead_time for party in option.parties if party.source.is_slow]
    return None if None in times else sum(filter(None, times), timedelta())


def due_date(option: OrderOption, orders: int = 1) -> date | None:
    """Of the last of so many orders, one after another."""
    time = lead_time(option)
    return None if time is None else (now() + orders * time).date()


def is_in_time(option: OrderOption, deadline: date | None, orders: int = 1) -> bool:
    """Whether so many orders, one after another, would come by the deadline."""
    if deadline is None or not any(party.source.is_slow for party in option.parties):
        return True
    return (due_date(option, orders) or (now() + orders * AT_LEAST).date()) <= deadline
