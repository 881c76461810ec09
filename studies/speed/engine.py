"""A campaign of millions of queries, beside DuckDB copying as many shuffled rows; then each command on its ledger."""

import json
import tempfile
from pathlib import Path

import click

from acquire.core.terminal import table
from studies.speed.timing import Timed, time_acquire, time_python

# The file is a little larger than the purchase, so that the sampler has a choice to make.
MAKE = """
import duckdb, json, sys
flights, queries = sys.argv[1], int(sys.argv[2])
db = duckdb.connect()
db.execute("SET enable_progress_bar = false")
db.execute("CREATE TABLE t AS SELECT COLUMNS(lambda name: name != 'id') FROM read_parquet(?)", [flights])
(rows,) = db.execute("SELECT count(*) FROM t").fetchone()
copies = int(1.2 * queries / rows) + 1
db.execute(f"COPY (SELECT n * {rows} + t.rowid AS id, t.* FROM range({copies}) r(n), t) TO 'big.parquet'")
commonest = f"SELECT dest_state, count(*) / {rows} FROM t GROUP BY ALL ORDER BY 2 DESC LIMIT 20"
print(json.dumps(db.execute(commonest).fetchall()))
"""
COPY = """
import duckdb, sys, time
db, started = duckdb.connect(sys.argv[2]), time.perf_counter()
db.execute("SET enable_progress_bar = false")
db.execute(f"CREATE TABLE t AS FROM (FROM 'big.parquet' LIMIT {sys.argv[1]}) ORDER BY random()")
db.close()
print(time.perf_counter() - started)
"""
FROM_PYTHON = "import acquire; acquire.Campaign('python.toml').run(yes=True)"


def write_campaigns(folder: Path, flights: str, queries: int) -> None:
    """The budget buys exactly `queries`, which is a little too few for the counts."""
    shares = json.loads(time_python("-c", MAKE, flights, queries, folder=folder).output)
    needs = "".join(
        f'[[require]]\ncount = {int(1.15 * queries * share)}\neach = {{ dest_state = "{state}" }}\n'
        for state, share in shares
    )
    text = f'budget = {queries / 100}\n[data]\nid = "id"\n{needs}'
    text += '[sources.flights]\npath = "big.parquet"\nprice = 0.01\nsplit_by = "carrier"\n'
    for name, more in (("campaign", ""), ("python", ""), ("learn", 'shares = "learn"\n')):
        (folder / f"{name}.toml").write_text(text + more)
    (folder / "empty.toml").write_text(text.replace(f"budget = {queries / 100}", "budget = 0"))


@click.command()
@click.argument("flights", type=click.Path(exists=True, resolve_path=True))
@click.option("--queries", default=2_000_000, show_default=True)
def main(flights: str, queries: int) -> None:
    """FLIGHTS is a Parquet file with the columns carrier and dest_state. It is repeated with fresh ids."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_campaigns(folder, flights, queries)
        timed: dict[str, Timed] = {}
        for place, where in (("a file", "copy.duckdb"), ("memory", ":memory:")):
            copy = time_python("-c", COPY, queries, where, folder=folder)
            timed[f"DuckDB's copy into {place}, without start-up"] = copy._replace(seconds=float(copy.output))
        for label, file in (("run, known shares", "campaign.toml"), ("run, learnt shares", "learn.toml")):
            timed[label] = time_acquire("run", file, "--yes", "--json", folder=folder, codes=(3,))
            if (bought := json.loads(timed[label].output)["queries"]) != queries:
                raise SystemExit(f"{label} made {bought:,} queries, not {queries:,}.")
        timed["run, from Python"] = time_python("-c", FROM_PYTHON, folder=folder)
        time_acquire("run", "empty.toml", "--yes", folder=folder, codes=(3,))
        for command in (
            "run --yes",
            "check",
            "plan",
            "status",
            "status empty.toml",
            'sql --query SELECT(sum(cost))FROM"queries"',
            "report",
            "export --out out.parquet",
            "export --out out.csv",
            "export --exact --out out.parquet",
            "--help",
        ):
            timed[command.replace("run --yes", "run, finished").split(" --query")[0]] = time_acquire(
                *command.split(), folder=folder, codes=(0, 3)
            )
        text = (folder / "python.toml").read_text()
        (folder / "python.toml").write_text(text + 'values.dest_state = { CA = "TX", TX = "CA" }\n')
        timed["status, which applies an edit"] = time_acquire("status", "python.toml", folder=folder)
        timed["erase"] = time_acquire("erase", "python.toml", "--where", "id = 1000", "--yes", folder=folder)
        timed["import click"] = time_python("-c", "import click")
    baseline = next(iter(timed.values())).seconds
    rows = [
        (label, f"{t.seconds:.2f}", f"{t.seconds / baseline:.2f}", f"{t.megabytes:,.0f}") for label, t in timed.items()
    ]
    click.echo(table([f"{queries:,} queries", "Seconds", "Of the copy's", "Peak MB"], rows))


if __name__ == "__main__":
    main()
