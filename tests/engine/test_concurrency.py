"""Several orders open at one vendor keep every promise that one did."""

import random
import threading
import time
from decimal import Decimal

import pytest

from acquire import Campaign, Delivery, NotCharged, SoldOut, Source


class Pages(Source):
    """Sells a stock by offset. Replies overtake each other, and some pages are short or refused."""

    def __init__(self, stock, seed=0, short=0.0, refused=0.0, most_at_once=99):
        self.stock, self.seed, self.short, self.refused, self.most_at_once = stock, seed, short, refused, most_at_once
        self.sold, self.calls, self.at_once, self.peak, self.too_many = [], 0, 0, 0, 0
        self.lock, self.fails_from = threading.Lock(), None

    def fetch(self, order):
        with self.lock:
            if self.at_once >= self.most_at_once:
                self.too_many += 1
                raise NotCharged("429", retry_after=0.01)
            if self.calls == self.fails_from:
                raise NotCharged("401", lasting=True)
            self.calls, self.at_once = self.calls + 1, self.at_once + 1
            self.peak, luck = max(self.peak, self.at_once), random.Random(f"{self.seed} {self.calls}")
        time.sleep(luck.uniform(0.02, 0.05))
        with self.lock:
            self.at_once -= 1
        if luck.random() < self.refused:
            raise NotCharged("503", retry_after=0)
        start, count = self.offset(order), luck.randint(1, order.count) if luck.random() < self.short else order.count
        if not (ids := range(start, min(start + count, self.stock))):
            raise SoldOut
        self.sold += ids
        return self.reply([{"id": each} for each in ids], ids.stop)

    def offset(self, order):
        return order.cursor or 0

    def reply(self, rows, end):
        return rows


class Tokens(Pages):
    def offset(self, order):
        return int(order.cursor.removeprefix("after ")) if order.cursor else 0

    def reply(self, rows, end):
        return Delivery(rows, cursor=f"after {end}")


def campaign(folder, vendor, count, **terms):
    source = {"type": vendor, "price": 1, "max_order": 10, "concurrency": 4, "trial": False} | terms
    keys = {"budget": 1000, "data": {"id": "id"}, "require": [{"count": count}], "sources": {"v": source}}
    return Campaign(keys, ledger=folder / "campaign.duckdb")


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_each_row_is_sold_once_and_at_its_tier_through_short_pages_refusals_and_restarts(tmp_path, seed):
    vendor = Pages(150, seed, short=0.3, refused=0.1)
    tiers = [{"after": 35, "price": [0.5, 2][seed % 2]}]
    buying = campaign(tmp_path, vendor, 200, tiers=tiers, setup=7, retries=0)
    for _ in range(2):
        vendor.fails_from = vendor.calls + 5
        buying.run(yes=True)
    vendor.fails_from = None
    status = buying.run(yes=True)
    assert (sorted(vendor.sold), status["state"]) == (list(range(150)), "short")
    assert Decimal(status["spent"]) == 7 + 35 + 115 * Decimal(tiers[0]["price"])
    assert 1 < vendor.peak <= 4


def test_a_cursor_of_the_vendors_own_is_followed_one_order_at_a_time(tmp_path):
    campaign(tmp_path, vendor := Tokens(99, short=0.3), 60).run(yes=True)
    assert (vendor.sold, vendor.peak) == (list(range(60)), 1)


def test_a_connector_gets_one_call_at_a_time_unless_more_are_asked_for(tmp_path):
    campaign(tmp_path, vendor := Pages(99), 50, concurrency=None).run(yes=True)
    assert vendor.peak == 1


def test_a_vendor_that_answers_429_gets_fewer_calls_at_once(tmp_path):
    status = campaign(tmp_path, vendor := Pages(999, most_at_once=2), 400, concurrency=16).run(yes=True)
    assert (status["state"], status["spent"], status["orders_in_doubt"]) == ("met", "400.00", 0)
    assert 0 < vendor.too_many < vendor.calls


def test_calls_that_may_be_lost_together_risk_no_more_than_one_did(tmp_path):
    class Stalls(Pages):
        def fetch(self, order):
            if self.calls:
                raise TimeoutError
            return super().fetch(order)

    status = campaign(tmp_path, Stalls(999), 900, concurrency=10, max_order=None, patience=0).run(yes=True)
    assert status["orders_in_doubt"] > 10 and float(status["spent"]) < 2 * 0.05 * 1000


def test_the_key_reaches_a_connector_that_names_it(tmp_path):
    class Own(Pages):
        def __init__(self, concurrency: int):
            super().__init__(concurrency)

    assert campaign(tmp_path, Own, 9, concurrency=3).run(yes=True)["queries"] == 3


@pytest.mark.slow
def test_an_order_in_doubt_that_was_free_moves_hours_to_their_tier(tmp_path):
    class Hours(Pages):
        def fetch(self, order):
            if not self.calls:
                self.calls = 1
                raise TimeoutError
            return [row | {"hours": 0.5} for row in super().fetch(order)]

    prices = {"price": "$2 per hour", "tiers": [{"after": 10, "price": "$0.2 per hour"}], "max_size": 1}
    buying = campaign(tmp_path, Hours(99), "30 records", **prices)
    buying.campaign["data"] |= {"unit": "hours", "size": "hours"}
    buying.run(yes=True)
    ((key,),) = buying.query("SELECT order_id FROM orders WHERE state = 'in_doubt'")[1]
    buying.reconcile([{"order_id": key, "amount": 0}])
    assert buying.status()["spent"] == "12.00"
