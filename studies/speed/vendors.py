"""A campaign among slow vendors, called at the same time, beside the same campaign with one call at a time."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import click

from acquire.api import Campaign
from acquire.core.terminal import table
from acquire.engine.buying.market import Market
from acquire.engine.buying.purchase import Purchase

VENDORS = 8
WORLDS = {
    "each best for its own group": lambda vendor, group: 10 if vendor == group else 1,
    "all alike": lambda vendor, group: 1,
}


def buy(world: str, known: bool, seed: int, latency: float) -> tuple[float, float]:
    """Seconds and cost."""
    groups = [f"g{number}" for number in range(VENDORS)]
    vendor = {"type": "acquire.sources.testing:FakeVendor", "price": 0.01, "latency": latency, "max_order": 50}
    sources = {
        f"v{number}": vendor
        | {"tells_shares": known, "groups": {g: WORLDS[world](number, n) for n, g in enumerate(groups)}}
        for number in range(VENDORS)
    }
    keys = {"budget": 200, "seed": seed, "require": [{"count": 800, "each": {"group": groups}}], "sources": sources}
    with tempfile.TemporaryDirectory() as folder:
        for source in sources.values():
            source["books"] = f"{folder}/books.sqlite"
        started = time.perf_counter()
        status = Campaign(keys, ledger=Path(folder, "campaign.duckdb")).run(yes=True)
        return time.perf_counter() - started, float(status["spent"])


def in_turn() -> ExitStack:
    """The baseline: the sampler does not spread its orders, and each waits for the one before."""
    problem, next_orders, stack = Market.problem, Purchase.next_orders, ExitStack()
    stack.enter_context(
        patch.object(Market, "problem", lambda *given, **more: problem(*given, **more) | {"parallel": False})
    )
    stack.enter_context(patch.object(Purchase, "next_orders", lambda purchase: next_orders(purchase)[:1]))
    return stack


@click.command()
@click.option("--seeds", default=8, show_default=True, help="Campaigns whose costs are averaged. The first is timed.")
def main(seeds: int) -> None:
    buy("all alike", True, 0, 0)  # does the imports
    rows = []
    for world in WORLDS:
        for known in (True, False):
            together = [buy(world, known, seed, 0 if seed else 0.2) for seed in range(seeds)]
            with in_turn():
                alone = [buy(world, known, seed, 0 if seed else 0.2) for seed in range(seeds)]
            fast, slow, dearer = (
                together[0][0],
                alone[0][0],
                mean(c for _, c in together) / mean(c for _, c in alone) - 1,
            )
            rows.append(
                (
                    world,
                    "claimed" if known else "learnt",
                    f"{fast:.1f}",
                    f"{slow:.1f}",
                    f"{slow / fast:.1f}",
                    f"{dearer:+.1%}",
                )
            )
    click.echo(
        table(["8 vendors, 200 ms a call", "Shares", "Seconds", "In turn", "Times as fast", "Cost"], rows, left=2)
    )


if __name__ == "__main__":
    main()
