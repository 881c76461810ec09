"""Kills campaigns at random moments, among vendors that fail on purpose, and holds the ledger against their books."""

import json
import multiprocessing
import os
import random
import signal
import tempfile
import time
import tomllib
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import click
import duckdb

from acquire.api import Campaign
from acquire.sources.base import Delivery, Order, Records, Source
from acquire.sources.testing import read_books

PRICES = {"keyed": "0.013", "plain": "0.017", "slow": "0.011", "agency": "0.019", "honest": "0.029", "raw": "0.004"}
LABEL_PRICES = {"raw/labels": "0.007", "quick": "0.003", "expert": "0.02"}
FEE, RUN_COST = "0.05", "0.3"
SHARES = {"pages": 0.5, "agencies": 0.25, "score": 0.15, "labels": 0.1}  # of the kills, by the kind of campaign
AIMED = 0.8  # of the kills of a score or labelling campaign, those that wait for its trainer or a labeller to begin
_FAULTS = """
rate_limits = 0.1
timeouts = 0.08
errors = 0.08
malformed = 0.03
repeats = 0.15
short_pages = 0.2
surplus = 0.05
"""
_VENDORS = {
    "keyed": f"idempotent = true\nconcurrency = 4\nmax_order = 15\ngroups = {{ a = 0.9, b = 0.1 }}\n{_FAULTS}",
    "plain": f"concurrency = 3\nmax_order = 15\ngroups = {{ a = 0.05, b = 0.9, c = 0.05 }}\n{_FAULTS}",
    "slow": f"slow = true\nconcurrency = 3\nmax_order = 40\ngroups = {{ a = 0.05, b = 0.05, c = 0.9 }}\n{_FAULTS}",
    "agency": "slow = true\nidempotent = true\nconcurrency = 3\nmax_order = 40\ntakes_lines = true\ntargeted = true\n"
    f"premium = 0\ngroups = {{ a = 0.9, f = 0.05, g = 0.05 }}\n{_FAULTS}",
    "honest": "concurrency = 4\nmax_order = 8\ngroups = { a = 0.1, b = 0.1, d = 0.8 }",
    "raw": f'groups = {{ a = 0.1, e = 0.9 }}\nkind = "unlabelled"\nlabel_price = {LABEL_PRICES["raw/labels"]}',
}
# Each kind's vendors, and how many records it needs of each group. Every run plans anew, so few vendors keep it quick.
_MARKETS = {
    "pages": (("keyed", "plain", "honest", "raw"), {"abe": 300, "d": 600}),
    "agencies": (("keyed", "slow", "agency"), {"ac": 400, "fg": 400}),
    "score": (("keyed", "plain"), {"ab": 20}),
}
_LABELLER = 'type = "studies.kills:Labeller", concurrency = 4, max_order = 20'
_SCORE = f"""
goal = {{ metric = "score", target = 0.88 }}
model = {{ type = "python", function = "train.py:score", run_cost = {RUN_COST}, jobs = 1 }}
"""
_TRAINER = """
import time

def score(train):
    with open("trainer.log", "a") as books:
        books.write(f"{len(train)}\\n")
    time.sleep(0.05)
    return 1 - 2 / (len(train) + 1) ** 0.4
"""
_BOOKS = ("books.sqlite", "labeller.log", "trainer.log")
_AIMED_AT = {"score": "trainer.log", "labels": "labeller.log"}
_PRELOADED = [
    *(f"acquire.{name}" for name in ("sources.testing", "campaign.load", "training.runs", "training.label_check")),
    *(
        f"acquire.engine.{name}"
        for name in ("run", "goals.score.goal", "goals.labels.right_labels", "labelling.upkeep")
    ),
    *("highspy", "filelock", "pandas", "pyarrow.acero", "pyarrow.dataset"),
]


class Broken(Exception):
    """A promise about money did not hold."""


class Labeller(Source):
    """Bills for each label as soon as it is asked, even for a key that it has seen."""

    def __init__(self, slow: bool, wrong: float = 0) -> None:
        self.slow, self.wrong = slow, wrong

    def fetch(self, order: Order) -> Records:
        ticket = self.submit(order)
        time.sleep(0.02)
        return self.poll(order, ticket).records

    def submit(self, order: Order) -> float:
        with (self.context.folder / "labeller.log").open("a") as books:
            ids = [record["id"] for record in order.records or ()]
            books.write(json.dumps([order.key, self.context.name, ids]) + "\n")
        return time.time() + 0.1 * self.slow

    def poll(self, order: Order, ticket: float) -> Delivery:
        """The ticket is when the second half will be ready."""
        labels = [{"_record": record["_record"], "label": self._label(record)} for record in order.records or ()]
        return Delivery(labels) if time.time() >= ticket else Delivery(labels[: len(labels) // 2], done=False)

    def _label(self, record: dict[str, Any]) -> int:
        is_wrong = random.Random(str(record["id"])).random() < self.wrong
        return int((float(record["x"]) > 0) != is_wrong)


class Audit:
    """Of one campaign. It reads the ledger as a kill left it, and changes nothing."""

    def __init__(self, file: Path) -> None:
        self.file, self.budget = file, Decimal(tomllib.loads(file.read_text())["budget"])
        self.held: set[tuple[object, ...]] = set()  # the next check must find all this again
        self.started = 0  # training runs, as of the last check

    def check(self, is_over: bool) -> dict[str, int]:
        """Raise `Broken`, or return what was under way or, once it is over, what the campaign came to."""
        sales, trained = read_books(self.file.with_name("books.sqlite")), len(self._lines("trainer.log"))
        labelled = [json.loads(line) for line in self._lines("labeller.log")]
        billed = {sale["key"]: sale["records"] * Decimal(PRICES[sale["source"]]) + Decimal(FEE) for sale in sales}
        billed |= {key: len(ids) * Decimal(LABEL_PRICES[name]) for key, name, ids in labelled}
        orders, charges, stored, labels, trainings = self._read()
        paid, started = Counter[Any](), sum(starts for _, starts, _ in trainings)
        for _, _, key, _, amount in charges:
            paid[key] += amount
        held, label_counts = {*stored, *charges, *labels, *(each for each in trainings if each[2])}, Counter[str]()
        label_counts.update(key for key, _ in labels)
        states = {key: state for key, state, *_ in orders}
        ids = [(name, each) for _, name, some in labelled for each in some]
        promises = {
            "no order is charged twice": len(billed) == len(sales) + len(labelled),
            "no labeller is asked about a record twice": len(set(ids)) == len(ids),
            "the bills are within the budget": sum(billed.values()) + trained * Decimal(RUN_COST) <= self.budget,
            "spent and committed are within the budget": paid.total() + sum(row[2] for row in orders) <= self.budget,
            "every order was on disk before it was sent": billed.keys() <= states.keys(),
            "every training run was booked before it began": trained <= started
            and all(paid[name] == starts * Decimal(RUN_COST) for name, starts, _ in trainings),
            "nothing committed is lost, and no scored subset is trained on again": self.held <= held,
            "every difference is an order that is open or in doubt": all(
                billed.get(key, 0) <= reserved + paid[key]
                if state in ("open", "in_doubt")
                else billed.get(key, 0) == paid[key]
                for key, state, reserved, *_ in orders
            ),
            "every record of a delivered order is stored": all(
                (sale["key"], each) in held
                for sale in sales
                if states.get(sale["key"]) == "delivered"
                for each in sale["ids"]
            ),
            "every label of a delivered order is stored": all(
                label_counts[key] == len(some) for key, _, some in labelled if states.get(key) == "delivered"
            ),
            "no order is open at the end": not is_over or "open" not in states.values(),
            "the counts are those of the unique records": not is_over or self._counts_agree(),
        }
        for promise in (promise for promise, holds in promises.items() if not holds):
            raise Broken(f"{self.file}: it is not so that {promise}")
        has_trained, self.held, self.started = started > self.started, held, started
        if is_over:
            return {
                "campaigns": 1,
                Campaign(self.file).status()["state"]: 1,
                "orders": len(orders),
                "orders in doubt": list(states.values()).count("in_doubt"),
                "labels": len(labels),
                "training runs booked": started,
                "training runs scored": sum(scores is not None for *_, scores in trainings),
            }
        open_ = [order for order in orders if order[1] == "open"]
        at_vendors = Counter(source for _, _, _, source, _ in open_ if source in PRICES)
        at_labellers = {source for key, _, _, source, _ in open_ if source in LABEL_PRICES and key in billed}
        return {
            "kills": 1,
            "kills with several orders open at one vendor": max(at_vendors.values(), default=0) > 1,
            "kills with an order of lines open": any(target == "lines" for *_, target in open_),
            "kills inside a labeller's order": bool(at_labellers),
            "kills inside the order of one under [labellers]": bool(at_labellers - {"raw/labels"}),
            "kills inside training": has_trained and any(scores is None for *_, scores in trainings),
        }

    def _lines(self, name: str) -> list[str]:
        return path.read_text().splitlines() if (path := self.file.with_name(name)).exists() else []

    def _read(self) -> list[list[Any]]:
        if not (path := self.file.with_suffix(".duckdb")).exists():
            return [[]] * 5
        with duckdb.connect(path, read_only=True) as ledger:
            has_records = ledger.sql("SELECT 1 FROM duckdb_tables() WHERE table_name = 'rows_0'").fetchall()
            queries = [
                "SELECT order_id, state, reserved, source, target FROM latest_orders",
                "FROM charges",
                "SELECT order_id, id FROM queries JOIN records ON record = _record" if has_records else "FROM labels",
                'SELECT order_id, record FROM labels JOIN latest_orders ON "order" = number',
                "SELECT training, starts, scores FROM trainings",
            ]
            return [ledger.sql(query).fetchall() for query in queries]

    def _counts_agree(self) -> bool:
        campaign = Campaign(self.file)
        records = campaign.records(all=True)
        groups = campaign.status()["groups"]
        counts = records.dropna(subset="y").group.value_counts() if groups else {}
        return records.id.is_unique and all(group["have"] == counts.get(group["group"][-1], 0) for group in groups)


def kill_campaigns(kills: int, seed: int, folder: Path, shares: Mapping[str, float] = SHARES) -> Counter[str]:
    """Run campaigns one after another until `kills` runs have been killed, auditing after each run."""
    rng, totals = random.Random(seed), Counter[str]()
    # Forked from a process that has done the imports, so that kills land in the campaign and not in its start-up.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    while totals["kills"] < kills:
        kind = min(shares, key=lambda kind: totals[f"kills of campaigns for {kind}"] / shares[kind])
        audit = Audit(_write_campaign(folder / str(totals["campaigns"]), rng, kind))
        while True:
            process = context.Process(target=_run, args=(audit.file,))
            process.start()
            if totals["kills"] < kills:
                _strike(process, audit.file, rng, kind)
            process.join()
            if process.exitcode not in (0, -signal.SIGKILL):
                raise Broken(f"{audit.file}: a run failed with exit code {process.exitcode}")
            totals.update(audit.check(is_over=not process.exitcode))
            if not process.exitcode:
                break
            totals[f"kills of campaigns for {kind}"] += 1
    return totals


def _write_campaign(folder: Path, rng: random.Random, kind: str) -> Path:
    folder.mkdir(parents=True)
    text = _to_label(folder, rng) if kind == "labels" else _to_buy(folder, rng, kind)
    (file := folder / "campaign.toml").write_text(f"seed = {rng.randrange(2**31)}\n{text}")
    return file


def _to_buy(folder: Path, rng: random.Random, kind: str) -> str:
    vendors, needs = _MARKETS[kind]
    text = f'budget = {rng.choice([30, 80])}\ndata = {{ id = "id", label = "y" }}\n'
    if kind == "score":
        text += _SCORE
        (folder / "train.py").write_text(_TRAINER)
    for groups, count in needs.items():
        text += f"[[require]]\ncount = {count}\neach.group = {json.dumps(list(groups))}\n"
    for name in vendors:
        text += f'[sources.{name}]\ntype = "acquire.sources.testing:FakeVendor"\nprice = {PRICES[name]}\nfee = {FEE}\n'
        text += f'latency = 0.01\npool = "all"\ntells_shares = {json.dumps(rng.random() < 0.5)}\n{_VENDORS[name]}\n'
        if name == "raw":
            text += f"labeller = {{ {_LABELLER}, slow = {json.dumps(rng.random() < 0.5)} }}\n"
    return text


def _to_label(folder: Path, rng: random.Random) -> str:
    rows = "".join(f"{number},{rng.gauss(0, 1):.4f}\n" for number in range(600))
    (folder / "unlabelled.csv").write_text(f"id,x\n{rows}")
    slow = json.dumps(rng.random() < 0.5)
    return f"""
        budget = {rng.choice([4, 20])}
        data = {{ id = "id", label = "y", unlabelled = "unlabelled.csv", classes = ["0", "1"] }}
        goal.metric = "right_labels"
        labellers.quick = {{ {_LABELLER}, price = {LABEL_PRICES["quick"]}, slow = false, wrong = 0.1 }}
        labellers.expert = {{ {_LABELLER}, price = {LABEL_PRICES["expert"]}, slow = {slow}, trusted = true }}
    """


def _run(file: Path) -> None:
    Campaign(file).run(yes=True, wait=True)


def _strike(process: multiprocessing.process.BaseProcess, file: Path, rng: random.Random, kind: str) -> None:
    """Most kills come soon after one of a run's first few calls. About one in five comes while it is starting."""
    is_aimed = kind in _AIMED_AT and rng.random() < AIMED
    books = [_AIMED_AT[kind]] if is_aimed else _BOOKS

    def last_calls() -> list[int]:
        return [path.stat().st_mtime_ns for name in books if (path := file.with_name(name)).exists()]

    calls = 1 + int(rng.expovariate(0.7)) if is_aimed else int(rng.expovariate(0.15))
    for _ in range(calls):
        before = last_calls()
        while last_calls() == before and process.is_alive():
            time.sleep(0.004)
    process.join(rng.uniform(0, 0.02 if is_aimed else 0.05 if calls else 0.5))
    if process.is_alive() and process.pid:
        os.kill(process.pid, signal.SIGKILL)


@click.command()
@click.option("--kills", default=1000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        totals = kill_campaigns(kills, seed, Path(folder))
    click.echo("Every promise held:\n" + "\n".join(f"{count:>9,} {name}" for name, count in totals.items()))


if __name__ == "__main__":
    main()
