"""Random histories of a campaign, among vendors that keep their own books. The ledger is audited after every step.

ACQUIRE_HISTORIES=500 makes a longer run.
"""

import os
import random
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd
import pytest

import acquire
from acquire.campaign.load import load
from acquire.core.errors import AcquireError
from acquire.ledger import access
from acquire.ledger.journal import Journal
from acquire.records.open_ledger import open_ledger
from acquire.sources.base import Delivery, Malformed, NotCharged, SoldOut, StillWorking
from acquire.status.describe import describe

HISTORIES = int(os.environ.get("ACQUIRE_HISTORIES", 2))
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, HISTORIES))]
SEXES = {"F": "Female", "M": "Male"}
WORLDS = {}


class Killed(BaseException):
    """Stands for SIGKILL: after it, nothing of that run reaches the ledger or a vendor."""


def person(number, id_column="id"):
    sex, age = "FMM"[number * 7 % 11 % 3], 999 if number % 9 == 0 else 18 + number * 13 % 60
    return {id_column: f"person-{number:04}", "sex": sex, "age": age, "y": number % 2}


@dataclass
class Sale:
    vendor: str
    key: str
    rows: list
    prices: list
    fees: Decimal
    ready: int  # how many rows a poll gives
    credit: Decimal = Decimal(0)

    @property
    def amount(self):
        return self.fees + sum(self.prices)


class Vendor(acquire.Source):
    """Sells people by offset, or their labels. It bills by its own sums, and fails at random."""

    def __init__(self, world: str, name: str) -> None:
        self.world, self.name, self.life = WORLDS[world], name, WORLDS[world].life
        self.idempotent, self.slow = (self.world.habits[name][key] for key in ("idempotent", "slow"))

    def fetch(self, order):
        return self.sell(order).rows

    def submit(self, order):
        return self.sell(order).key

    def poll(self, order, ticket):
        with self.world.lock:
            self.world.tick(self.life)
            (sale,) = (sale for sale in self.world.sales if sale.key == ticket)
            if self.world.luck[self.name].random() < self.world.habits[self.name]["faults"]:
                raise TimeoutError
            return Delivery(sale.rows[: sale.ready], done=sale.ready == len(sale.rows) and ticket not in self.world.cut)

    def cancel(self, order, ticket):
        (sale,) = (sale for sale in self.world.sales if sale.key == ticket)
        del sale.rows[sale.ready :], sale.prices[sale.ready :]
        sale.fees *= bool(sale.ready)
        self.world.cut.add(ticket)

    def sell(self, order):
        world, luck = self.world, self.world.luck[self.name]
        with world.lock:
            world.tick(self.life)
            faults = ["refused", "lost on the way", "lost reply", "malformed", "still working"]
            fault = luck.choice(faults) if luck.random() < world.habits[self.name]["faults"] else None
            if fault == "refused":
                raise NotCharged("429", retry_after=0)
            if fault == "lost on the way":
                raise TimeoutError
            known = [sale for sale in world.sales if sale.key == order.key and self.idempotent]
            sale = known[0] if known else self.bill(order, luck)
            world.tick(self.life)
        if fault:
            raise {"malformed": Malformed("cut", str(sale.rows)), "still working": StillWorking()}.get(fault, OSError())
        return sale

    def bill(self, order, luck):
        habits, terms = self.world.habits[self.name], self.world.terms[self.name]
        if order.records is not None:
            rows = [{"_record": row["_record"], "label": row["age"] % 2, "id": row["id"]} for row in order.records]
        else:
            count = luck.randint(1, order.count) if luck.random() < habits["faults"] else order.count
            rows = [person(number, habits["id"]) for number in habits["stock"][order.cursor or 0 :][:count]]
        if not rows:
            raise SoldOut
        sold = sum(len(sale.prices) for sale in self.world.sales if sale.vendor == self.name)
        first = self.world.terms["raw"]["label_price"] if self.name == "labeller" else terms["price"]
        tiers = [{"after": 0, "price": first}, *terms.get("tiers", ())]
        prices = [[tier["price"] for tier in tiers if tier["after"] <= sold + n][-1] for n in range(len(rows))]
        fees = terms.get("fee", 0) + terms.get("setup", 0) * (not sold)
        self.world.sales.append(sale := Sale(self.name, order.key, rows, prices, fees, luck.randint(0, len(rows))))
        return sale


class World:
    """A campaign, its vendors, and what may happen to them. Each step is a method."""

    def __init__(self, folder, seed, monkeypatch, has_price_lists, may_label=True):
        self.folder, self.ledger, self.rng = folder, folder / "campaign.duckdb", random.Random(seed)
        WORLDS[str(folder)], rng = self, self.rng
        self.lock, self.life, self.ticks_left = threading.RLock(), 0, None
        self.sales, self.cut, self.erased, self.refunded, self.story = [], set(), set(), {}, []
        self.withheld, self.late, self.invoiced, self.backup, self.is_restored = [], Decimal(0), [], None, False
        self.habits, self.terms, self.luck = {}, {}, {}
        for name in ["one", "two", "three"][: rng.randint(1, 3)]:
            stock = rng.sample(range(400), rng.choice([30, 300]))
            self.add_vendor(name, stock=stock, id="id" if has_price_lists else rng.choice(["id", "id", "ref"]))
            self.terms[name] |= {"price": self.cents(5, 30), "values": {"sex": SEXES}, "trial": rng.random() < 0.5}
            self.terms[name] |= self.price_list() if has_price_lists else {}
        self.names, self.files = {name: name for name in self.terms}, {}
        if not has_price_lists:
            self.add_file("shop", 300, price=self.cents(10, 30))
        if may_label and rng.random() < 0.5:
            self.add_vendor("labeller")
            self.terms["labeller"] |= {"fee": self.cents(0, 20), "max_order": 8}
            labels = {"kind": "unlabelled", "label_price": self.cents(2, 9), "labeller": self.terms["labeller"]}
            self.add_file("raw", 1000, price=self.cents(0, 3), **labels)
        self.keys = {
            "budget": Decimal(rng.choice([4, 10, 40])),
            "data": {"id": "id", "id_scope": "campaign", "label": "y", "accept": rng.choice([None, "age < 120"])},
            "require": [{"count": rng.randint(10, 30), "each": {"sex": list(SEXES.values())}}],
        }
        write = Journal._write

        def write_unless_killed(journal, pending):
            self.tick(self.life)
            write(journal, pending)
            self.tick(self.life)

        monkeypatch.setattr(Journal, "_write", write_unless_killed)
        for module in ("vendors.connector_thread", "engine.orders.health"):
            monkeypatch.setattr(f"acquire.{module}.FIRST_PAUSE", 0)

    def cents(self, least, most):
        return Decimal(self.rng.randint(least, most)) / 100

    def add_vendor(self, name, **habits):
        rng = self.rng
        habits |= {"idempotent": rng.random() < 0.4, "slow": rng.random() < 0.4, "faults": rng.choice([0, 0.15, 0.3])}
        self.habits[name], self.luck[name] = habits, random.Random(rng.random())
        self.terms[name] = {"type": Vendor, "world": str(self.folder), "name": name}

    def add_file(self, name, start, **terms):
        self.files[name], self.names[name] = [*range(start, start + 20)], name
        self.terms[name] = {"path": str(self.folder / f"{name}.csv"), "values": {"sex": SEXES}, **terms}
        self.grow(name)

    def price_list(self):
        rng, least = self.rng, self.rng.randint(2, 6)
        terms = {
            "tiers": [{"after": after, "price": self.cents(1, 40)} for after in sorted(rng.sample(range(3, 40), 2))],
            "fee": self.cents(1, 30),
            "setup": self.cents(20, 150),
            "cap": self.cents(200, 900),
            "refunds": rng.choice([["rejected"], ["rejected", "duplicate"]]),
            "min_order": least,
            "max_order": least + rng.randint(0, 20),
        }
        return {key: value for key, value in terms.items() if rng.random() < 0.5}

    @property
    def campaign(self):
        sources = {name: self.terms[vendor] for vendor, name in self.names.items()}
        return acquire.Campaign(self.keys | {"sources": sources}, self.ledger)

    def tick(self, life):
        """A moment at which the command may be killed. Threads of an earlier life are dead."""
        with self.lock:
            if life == self.life and self.ticks_left:
                self.ticks_left -= 1
            if life != self.life or self.ticks_left == 0:
                raise Killed

    def live(self, steps, weights):
        self.run()
        for step in self.rng.choices(list(weights), list(weights.values()), k=steps):
            self.story.append(step)
            getattr(self, step)()
        self.deliver(everything=True)
        self.run()
        self.check_export()
        self.invoice(is_last=True)

    # The steps.

    def run(self, ticks=None):
        status, sales, reopen = None, len(self.sales), [*self.names.values()] if self.rng.random() < 0.3 else []
        self.ticks_left = ticks
        with suppress(Killed):
            status = self.campaign.run(yes=True, reopen=reopen)
        with self.lock:
            self.life, self.ticks_left = self.life + 1, None
        self.audit(status, has_ordered=[sale.vendor for sale in self.sales[sales:]])

    def kill(self):
        self.more()
        self.run(ticks=self.rng.randint(1, 25))

    def more(self):
        self.keys["require"][0]["count"] += self.rng.randint(5, 15)
        self.keys["budget"] += self.rng.randint(0, 6)

    def buy(self):
        self.more()
        self.run()

    def deliver(self, everything=False):
        for sale in self.sales:
            sale.ready = len(sale.rows) if everything else min(sale.ready + self.rng.randint(1, 12), len(sale.rows))

    def wait(self):
        self.deliver()
        self.run()

    def edit(self):
        rng, vendor = self.rng, self.rng.choice(list(self.names))
        terms, data, require = self.terms[vendor], self.keys["data"], self.keys["require"][0]
        match edit := rng.choice(["rename", "values", "accept", "exclude", "count", "name", "grow", "price"]):
            case "rename":
                for name in (name for name, habits in self.habits.items() if habits.get("id") == "ref"):
                    self.terms[name]["rename"] = {} if self.terms[name].get("rename") else {"ref": "id"}
            case "values":
                terms["values"] = {"sex": rng.choice([SEXES, {"F": "Male", "M": "Female"}, {"F": "Female"}])}
            case "accept":
                data["accept"] = rng.choice([None, "age < 120", "age < 50"])
            case "exclude":
                terms["exclude"] = not terms.get("exclude")
            case "count":
                require["count"] = rng.randint(5, 60)
            case "name":
                self.names[vendor] = f"{vendor}-{len(self.story)}"
            case "grow" if self.files:
                self.grow(rng.choice(list(self.files)))
            case "price" if not self.has_open_orders:
                terms["price"] = self.cents(5, 30)
        self.story[-1] += f" {edit} {vendor}"
        self.run()

    def grow(self, name):
        numbers = self.files[name]
        numbers += range(max(numbers) + 1, max(numbers) + 20)
        self.rng.shuffle(numbers)
        numbers.remove(min(numbers))
        table = pd.DataFrame(map(person, numbers)).drop(columns=["y"] * (name == "raw"))
        table.to_csv(self.terms[name]["path"], index=False)

    def erase(self):
        if known := sorted({row["id"] for row in self.records if row.get("id")} - self.erased):
            asked = [row["id"] for sale in self.sales[-3:] for row in sale.rows if row.get("id") in known]
            self.erased.add(who := self.rng.choice(asked or known))
            assert self.campaign.erase(f"id = '{who}'")["erased"]
            self.audit()

    def cancel(self):
        for key in [key for key, order in self.orders.items() if order["state"] == "open"][:1]:
            for _ in range(9):  # the vendor may fail to say what it has finished
                with suppress(AcquireError):
                    self.campaign.cancel(order=key)
                    break
            self.audit()
            assert self.orders[key]["state"] != "open"

    def save(self):
        self.backup = {path: path.read_bytes() for path in self.folder.glob("*.duckdb*") if path.suffix != ".sent"}

    def restore(self):
        if not self.backup:
            return self.save()
        for path, content in self.backup.items():
            path.write_bytes(content)
        self.is_restored = True
        self.run()

    def invoice(self, is_last=False):
        """A vendor bills what it has not yet, or everything so far. It may keep part back, and give a credit."""
        rng, orders = self.rng, self.orders
        for vendor in self.habits if is_last else [rng.choice(list(self.habits))]:
            ended = [sale for sale in self.sales if sale.vendor == vendor and orders[sale.key]["state"] != "open"]
            earlier, lines = [line for line in self.invoiced if line[0] == vendor], []
            for sale in ended:
                billed = [amount for _, key, amount in earlier if key == sale.key]
                if rng.random() < 0.15 and sale.amount > sale.credit + self.refund(sale) and not is_last:
                    sale.credit += Decimal("0.01")
                charge = sale.amount - sum(amount for amount in billed if amount > 0)
                if rng.random() < 0.15 and not billed and not is_last and charge > Decimal("0.03"):
                    charge, rest = (part := round(charge / 3, 2)), charge - part
                    self.withheld.append(sale.key)
                    self.late += rest * (orders[sale.key]["state"] != "delivered")
                credit = -sale.credit - self.refund(sale) - sum(amount for amount in billed if amount < 0)
                lines += [(vendor, sale.key, amount) for amount in (charge, credit) if amount]
            self.invoiced += lines
            is_cumulative = is_last or rng.random() < 0.4 or any(line in earlier for line in lines)
            if lines := earlier * is_cumulative + lines:
                rows = [{"order_id": key, "amount": str(amount)} for _, key, amount in lines]
                found = self.campaign.reconcile(rows, complete=is_last)
                assert not is_last or not found["in_doubt"]
                assert not is_last or self.late or found["differences"] == []
        self.audit()
        for vendor in {line[0] for line in self.invoiced} if is_last and not self.late else ():
            keys = [key for key, order in self.orders.items() if order["vendor"] == vendor]
            if all(self.orders[key]["state"] != "open" for key in keys):
                assert sum(self.orders[key]["booked"] for key in keys) == self.owed(vendor)

    # What must hold.

    @property
    def has_open_orders(self):
        return any(order["state"] == "open" for order in self.orders.values())

    def refund(self, sale):
        return sum(self.refunded.get(sale.key, {}).values())

    def owed(self, vendor):
        return sum(sale.amount - sale.credit - self.refund(sale) for sale in self.sales if sale.vendor == vendor)

    def audit(self, status=None, has_ordered=()):
        campaign = load(self.campaign.campaign, self.ledger)
        with access.reading(self.ledger) as ledger, open_ledger(campaign, ledger) as opened:
            afresh = describe(opened)
            self.read(ledger)
            assert not status or not len(opened.view.changed), "the outcomes in the ledger are those derived afresh"
        if status:
            money_and_counts = ("spent", "committed", "queries", "groups", "sources", "orders_in_doubt")
            assert {key: status[key] for key in money_and_counts} == {key: afresh[key] for key in money_and_counts}
        expected = Counter(self.usable().values())
        assert [group["have"] for group in afresh["groups"]] == [expected[sex] for sex in SEXES.values()]
        self.check_nothing_is_bought_twice()
        self.check_charges()
        if has_ordered:
            from_files = sum(order["booked"] for order in self.orders.values() if order["vendor"] in self.files)
            assert from_files + sum(map(self.owed, self.habits)) <= self.keys["budget"] + self.late
            assert all(self.owed(name) <= self.terms[name].get("cap", 999) + self.late for name in has_ordered)
        if not self.invoiced and not self.is_restored:
            assert Decimal(afresh["spent"]) + Decimal(afresh["committed"]) <= self.keys["budget"]

    def read(self, ledger):
        booked = "SELECT order_id, sum(amount) AS booked FROM charges GROUP BY ALL"
        self.orders = {
            row["order_id"]: row
            | {"booked": row["booked"] or 0}
            | {"vendor": "labeller" if row["task"] == "labels" else row["origin"].partition("-")[0]}
            for row in ledger.table(
                f"FROM latest_orders LEFT JOIN ({booked}) USING (order_id) ORDER BY number"
            ).to_pylist()
        }
        assert len(self.orders) == ledger.value("SELECT count(*) FROM latest_orders"), "no two orders share a key"
        self.labelled = {record for (record,) in ledger.rows("SELECT record FROM labels")}
        self.records, seen = [], Counter()
        if ledger.has_table("rows_0"):
            query = "FROM queries LEFT JOIN delivered ON record = _record WHERE outcome != 'in_doubt' ORDER BY record"
            self.records = ledger.table(query).to_pylist()
        for row in self.records:  # a vendor pays back by what its records were found to be when they came
            key, refunds = row["order_id"], self.terms[self.orders[row["order_id"]]["vendor"]].get("refunds", ())
            self.refunded.setdefault(key, {}).setdefault(seen[key], row["cost"] * (row["outcome"] in refunds))
            seen[key] += 1

    def usable(self):
        """The sex of each usable person, from the records as they were delivered. None while a label is awaited."""
        found, oldest = {}, int((self.keys["data"]["accept"] or "age < 1000").split()[-1])
        for row in self.records:
            terms = self.terms[vendor := self.orders[row["order_id"]]["vendor"]]
            who = row.get("id") or (terms.get("rename") and row.get("ref"))
            if who and row["age"] < oldest and not terms.get("exclude"):
                awaits_label = vendor == "raw" and row["record"] not in self.labelled
                found.setdefault(who, None if awaits_label else terms["values"]["sex"].get(row["sex"], row["sex"]))
        assert not found.keys() & self.erased
        return found

    def check_nothing_is_bought_twice(self):
        assert len({sale.key for sale in self.sales}) == len(self.sales)
        stored = defaultdict(list)
        for row in self.records:
            stored[row["order_id"]].append(row.get("id") or row.get("ref"))
        sold = [(order["vendor"], who) for key, order in self.orders.items() for who in stored[key] if who]
        sold += [("labeller", row["id"]) for sale in self.sales if sale.vendor == "labeller" for row in sale.rows]
        assert [each for each, times in Counter(sold).items() if times > 1] == []
        for sale in self.sales:
            if sale.vendor != "labeller" and self.orders[sale.key]["state"] in ("delivered", "cancelled"):
                sent = [row.get("id") or row["ref"] for row in sale.rows]
                assert set(sent) - self.erased <= set(stored[sale.key]), "nothing that was paid for is lost"

    def check_charges(self):
        """An order in doubt may move later ones to another tier, so from there on only the total can be checked."""
        sales = {sale.key: sale for sale in self.sales}
        assert sales.keys() <= self.orders.keys(), "an order is on disk before it is sent"
        for vendor in self.habits:
            orders = {key: order for key, order in self.orders.items() if order["vendor"] == vendor}
            assert sum(order["booked"] + order["reserved"] for order in orders.values()) + self.late >= self.owed(
                vendor
            )
            for key, order in orders.items():
                if order["state"] in ("in_doubt", "settled") and {"tiers", "setup"} & self.terms[vendor].keys():
                    break
                if order["state"] in ("delivered", "refused", "cancelled") and key not in self.withheld:
                    sale = sales.get(key)
                    assert order["booked"] == (sale.amount - sale.credit - self.refund(sale) if sale else 0)

    def check_export(self):
        expected = self.usable()
        if expected:
            records = self.campaign.records(all=True)  # with those that have yet to get a label
            assert sorted(records.id) == sorted(expected)
            assert all(expected[who] in (sex, None) for who, sex in zip(records.id, records.sex, strict=True))


def live(world, steps, **weights):
    try:
        world.live(steps, weights)
    except Exception as error:
        habits, terms = (
            {
                name: {k: v for k, v in each.items() if k not in ("stock", "type", "world")}
                for name, each in part.items()
            }
            for part in (world.habits, world.terms)
        )
        error.add_note(f"After: {', '.join(world.story)}.\n{habits}\n{terms}\n{world.keys}")
        raise


@pytest.mark.parametrize("seed", SEEDS)
def test_after_any_history_the_view_is_the_one_derived_afresh(tmp_path, monkeypatch, seed):
    world = World(tmp_path, f"view {seed}", monkeypatch, has_price_lists=False)
    live(world, 9, edit=5, kill=3, wait=2, erase=2, cancel=1, buy=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_under_any_price_list_the_books_agree_and_the_budget_holds(tmp_path, monkeypatch, seed):
    world = World(tmp_path, f"money {seed}", monkeypatch, has_price_lists=True)
    live(world, 8, invoice=4, kill=3, buy=2, edit=2, wait=2, cancel=1)


@pytest.mark.parametrize("seed", range(HISTORIES // 2))
def test_a_backup_can_be_restored_at_any_time(tmp_path, monkeypatch, seed):
    world = World(tmp_path, f"backup {seed}", monkeypatch, has_price_lists=True, may_label=False)
    live(world, 8, restore=4, kill=3, buy=2, wait=2, cancel=1, save=1)
