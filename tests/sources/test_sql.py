import math
import os
import random
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pytest

from acquire import Group, InputError, NotCharged, Order, SoldOut
from acquire.sources.base import Context
from acquire.sources.testing import SourceConformance

sa = pytest.importorskip("sqlalchemy")
from acquire.sources.sql import Sql, _is_among  # noqa: E402

WOMEN = Group("women", {"Sex": "female"})


@pytest.fixture(scope="module")
def postgres():
    pytest.importorskip("psycopg")
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as home:

        def run(program, *arguments):
            command = [Path(found).with_name(program), "-D", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(home, user)
        run("initdb", "--username=buyer", "--auth=trust", "--no-sync")
        run("pg_ctl", "start", "--wait", "-l", f"{home}/log", "-o", f"-k {home} -c listen_addresses= -c fsync=off")
        yield f"postgresql+psycopg://buyer@/postgres?host={home}"
        run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="module")
def mysql(start_server):
    pytest.importorskip("pymysql")

    def arguments(port, home):
        common = ["--no-defaults", f"--datadir={home}/data", *(["--user=root"] if os.geteuid() == 0 else [])]
        subprocess.run([os.environ["ACQUIRE_MYSQL"], *common, "--initialize-insecure"], check=True, capture_output=True)
        return [
            *common,
            f"--port={port}",
            "--bind-address=127.0.0.1",
            f"--socket={home}/s",
            "--mysqlx=OFF",
            "--sql-mode=ANSI_QUOTES",
        ]

    url = f"mysql+pymysql://root@127.0.0.1:{start_server('ACQUIRE_MYSQL', arguments)}"
    execute(url, "CREATE DATABASE shop")
    return f"{url}/shop"


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def url(request, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db" if request.param == "sqlite" else request.getfixturevalue(request.param)
    rows = ", ".join(f"({n}, '{'Female' if n < 50 else 'Male'}', '{n:05}', '2024-01-02')" for n in range(200))
    execute(
        url,
        "DROP TABLE IF EXISTS people",
        'CREATE TABLE people (id int PRIMARY KEY, sex text, "zip code" text, day date)',
        f"INSERT INTO people VALUES {rows}",
    )
    return url


@pytest.fixture
def opened(url):
    sources = []

    def opened(seed=0, name="shop", **settings):
        sources.append(source := Sql(url, **settings or {"table": "people"}))
        source.context = Context(name, seed=seed)
        source.open()
        return source

    yield opened
    for source in sources:
        source.close()


def ids(delivery):
    return [row["id"] for row in delivery.records]


class TestSql(SourceConformance):
    count, stock, groups, id = 45, 200, (WOMEN,), ("zip code",)

    @pytest.fixture(
        autouse=True,
        params=[
            {"table": "people"},
            {"table": "people", "key": ["zip code", "day"]},
            {"query": "SELECT * FROM people WHERE sex LIKE '%ale' AND sex <> ':x' -- all"},
        ],
        ids=["primary key", "composite key", "no key"],
    )
    def vendor(self, url, request):
        self.url, self.settings = url, request.param

    def make_source(self):
        return Sql(self.url, **self.settings)


def test_the_order_is_random_and_follows_the_seed(opened):
    first = ids(opened().fetch(Order("k", 80)))
    assert first == ids(opened().fetch(Order("k", 80))) != ids(opened(seed=1).fetch(Order("k", 80)))
    assert 10 <= sum(number < 50 for number in first) <= 30


def test_no_row_comes_twice_when_the_table_changes(opened, url):
    source = opened()
    first = source.fetch(Order("a", 100))
    execute(url, "DELETE FROM people WHERE id % 2 = 0", "INSERT INTO people (id) VALUES (-1), (-3)")
    for buyer in (source, opened()):
        rest = buyer.fetch(Order("b", 200, first.cursor))
        assert sorted(number for number in ids(first) + ids(rest) if number % 2 and number > 0) == list(
            range(1, 200, 2)
        )
        with pytest.raises(SoldOut):
            buyer.fetch(Order("c", 1, rest.cursor))


def test_equal_rows_without_a_key_are_each_sold(opened):
    source = opened(query="SELECT sex FROM people")
    first = source.fetch(Order("a", 120))
    assert len(source.fetch(Order("b", 120, first.cursor)).records) == 80


def test_it_tells_shares_and_keeps_targeted_orders_clear_of_the_others(opened):
    source = opened()
    others = [Group("absent", {"sex": "F"}), Group("young", where="id < 5"), Group("other", {"race": "x"})]
    assert source.shares([WOMEN, *others]) == pytest.approx([0.25, 0, math.nan, math.nan], nan_ok=True)
    assert not any(map(source.can_target, others))
    assert not set(ids(source.fetch(Order("a", 60)))) & set(ids(source.fetch(Order("b", 25, group=WOMEN))))


def test_groups_are_found_under_the_database_s_own_spelling(opened):
    source = opened(table="people", rename={"sex": "gender"}, values={"gender": {"female": "F"}})
    group = Group("F", {"gender": "f"})
    assert source.shares([group]) == [0.25]
    assert sorted(ids(source.fetch(Order("k", 99, group=group)))) == list(range(50))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": "peple"}, 'Did you mean "people"'),
        ({"table": "people", "key": "sex"}, "key must name one row"),
        ({"table": "people", "key": "di"}, "is not a column"),
        ({"query": "SELECT nothing FROM people"}, "cannot be read.*nothing"),
        ({"query": "DELETE FROM people RETURNING *"}, "cannot be read"),
    ],
)
def test_bad_settings_change_nothing(opened, settings, message):
    with pytest.raises(InputError, match=message):
        opened(**settings)
    assert opened().supply() == 200


def test_spellings_are_matched_by_our_rules_whatever_the_collation(opened, url):
    execute(
        url,
        "UPDATE people SET sex = 'female ' WHERE id < 20",
        "UPDATE people SET sex = 'Fémale' WHERE id >= 190",
        """UPDATE people SET "zip code" = CASE id WHEN 0 THEN 'a' ELSE 'A' END WHERE id < 2""",
    )
    source = opened(table="people", key="zip code")
    assert source.shares([WOMEN]) == [0.25]
    assert sorted(ids(source.fetch(Order("k", 99, group=WOMEN)))) == list(range(50))


def test_a_cursor_holds_under_another_name_and_seed(opened):
    first, later = opened().fetch(Order("a", 120)), opened(seed=1, name="renamed")
    assert sorted(ids(first) + ids(later.fetch(Order("b", 120, first.cursor)))) == list(range(200))
    assert later.listing() == opened().listing() != opened(query="SELECT * FROM people WHERE id > 5").listing()


def test_owned_ids_are_skipped_however_they_are_typed_and_count_in_no_share(opened):
    source = opened()
    source.skip(pa.table({"ID": [f"{n}.0" for n in range(40)]}))
    assert source.shares([WOMEN]) == [10 / 160]
    assert sorted(ids(source.fetch(Order("k", 99, group=WOMEN)))) == list(range(40, 50))


def test_a_composite_key_is_asked_for_as_sql_server_can_read_it():
    from sqlalchemy.dialects import mssql

    condition = _is_among([sa.column("a"), sa.column("b")], [(1, "x"), (2, "y")])
    written = condition.compile(dialect=mssql.dialect(), compile_kwargs={"literal_binds": True})
    assert str(written).replace("N'", "'") == "a = 1 AND b = 'x' OR a = 2 AND b = 'y'"


def test_a_duckdb_table(tmp_path):
    pytest.importorskip("duckdb_engine")
    execute(
        f"duckdb:///{tmp_path}/shop.db", "CREATE TABLE people (id int PRIMARY KEY)", "INSERT INTO people FROM range(9)"
    )
    source, misspelt = Sql("duckdb:///shop.db", "people"), Sql("duckdb:///shop.db", "peple")
    source.context = misspelt.context = Context(folder=tmp_path)
    source.open()
    assert (source.key, sorted(ids(source.fetch(Order("k", 20))))) == (["id"], list(range(9)))
    with pytest.raises(InputError, match='Did you mean "people"'):
        misspelt.open()


def test_a_failed_read_costs_nothing(opened, url):
    source = opened()
    execute(url, "DROP TABLE people")
    with pytest.raises(NotCharged):
        source.fetch(Order("k", 1))


def test_a_missing_sqlite_file_is_not_made(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        Sql(f"sqlite:///{tmp_path}/absent.db", "people").open()


def test_a_campaign_that_grows_buys_no_row_twice(cli, url):
    campaign = f"""
        budget = 100
        [data]
        id = "id"
        [sources.warehouse]
        type = "sql"
        url = "{url}"
        table = "people"
        price = 0.1
        [[require]]
        each = {{ sex = ["Female", "Male"] }}
    """
    for count in (10, 30):
        assert cli("run", "--yes", campaign=f"{campaign}count = {count}")["state"] == "met"
    assert cli("sql", "--query", "SELECT * FROM queries WHERE outcome NOT IN ('kept', 'surplus')") == []
    assert cli("run", "--yes", campaign=f"{campaign}count = 51", exits=3)["state"] == "short"


def under(limit):
    return Group(
        f"under {limit}", {"id": f"<{limit}"}, fits=lambda rows: [int(id) < limit for id in rows["id"].to_pylist()]
    )


def test_bands_and_cells_are_counted_and_targeted_by_the_campaign_s_own_test(opened):
    source = opened()
    cell = Group("cell", {"sex": "male", "day": "2024-01-02"})
    assert source.left([under(30), cell]) == [30, 150] and source.can_target(under(30))
    assert sorted(ids(source.fetch(Order("k", 99, group=under(30))))) == list(range(30))
    assert (source.left([WOMEN]), source.shares([WOMEN])) == ([20], [20 / 170])


@pytest.mark.parametrize("seed", range(3))
def test_no_row_is_sold_twice_across_groups_that_overlap_and_runs(opened, seed):
    luck, cursors, sold = random.Random(seed), {}, []
    settings = {"table": "people"} if seed else {"query": "SELECT * FROM people"}
    source = opened(**settings)
    while len(sold) < 200:
        if luck.random() < 0.3:
            (source := opened(**settings)).resume(cursors)
        group = luck.choice([None, WOMEN, under(30), under(120)])
        order = Order("k", luck.randint(1, 30), cursors.get(group), group)
        with suppress(SoldOut):
            delivery = source.fetch(order)
            assert ids(source.fetch(order)) == ids(delivery)
            cursors[group] = delivery.cursor
            sold += ids(delivery)
        assert source.left([WOMEN]) == [50 - sum(id < 50 for id in sold)]
    assert sorted(sold) == list(range(200))


def test_a_campaign_with_no_id_targets_bands_and_buys_no_row_twice_across_runs(cli, tmp_path):
    rows = ", ".join(f"({n}, '{'F' if n % 4 else 'M'}', {20 + n % 50})" for n in range(200))
    table = "CREATE TABLE people (number int PRIMARY KEY, sex text, age int)"
    execute(f"sqlite:///{tmp_path}/shop.db", table, f"INSERT INTO people VALUES {rows}")
    campaign = """
        budget = 100
        [sources.warehouse]
        type = "sql"
        url = "sqlite:///shop.db"
        table = "people"
        price = 0.1
        premium = 0
        [[require]]
        count = 40
        each = { age = ["20-29"] }
    """
    assert cli("run", "--yes", campaign=campaign)["queries"] == 40
    assert cli("run", "--yes", campaign=campaign + '[[require]]\ncount = 50\neach = { sex = ["M"] }')["queries"] == 80
    assert cli("sql", "--query", "SELECT count(DISTINCT number) AS rows FROM records") == [{"rows": 80}]


def test_orders_for_two_groups_at_once_share_no_row(opened, monkeypatch):
    source = opened()
    read = source._rows
    monkeypatch.setattr(source, "_rows", lambda keys: time.sleep(0.05) or read(keys))

    def buy(group):
        with suppress(SoldOut):
            return ids(source.fetch(Order(str(group), 99, group=group)))
        return []

    with ThreadPoolExecutor(2) as threads:
        assert sorted(id for bought in threads.map(buy, [under(30), WOMEN]) for id in bought) == list(range(50))
