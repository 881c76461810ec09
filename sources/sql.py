"""Rows of any database that SQLAlchemy reaches, in a seeded random order, each once."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.core.errors import InputError, suggest
from acquire.core.values import as_key, find_column, to_table
from acquire.core.values.text import spell
from acquire.sources.base import Delivery, Group, NotCharged, Order, SoldOut, Source
from acquire.sources.spelling import Spelling, folded

try:
    import sqlalchemy as sa
except ImportError:
    raise InputError('A source of type "sql" needs SQLAlchemy: pip install "sqlalchemy>=2".') from None

KEYS_PER_QUERY = 900  # within every database's limit on parameters

Row = tuple[Any, ...]
Offered = tuple[Row, Row]  # a row's key, and its id as `skip` matches it


class Sql(Source):
    """Each row's place is a seeded hash of its key, and the cursor is the last place sold.

    So no row comes twice, even if the table changes between runs, and the database needs no function of its own.
    Text is grouped here and not by the database, whose collation may merge spellings that the campaign keeps apart.
    """

    idempotent = True
    key_lifetime = None

    def __init__(
        self,
        url: str,
        table: str | None = None,
        query: str | None = None,
        key: str | list[str] | None = None,
        rename: dict[str, str] | None = None,
        values: dict[str, dict[str, Any]] | None = None,
    ) -> None:
        if (table is None) == (query is None):
            raise InputError("Give either table or query.")
        self.url, self.table, self.query, self.spelling = url, table, query, Spelling(rename, values)
        self.key = [key] if isinstance(key, str) else list(key or ())
        self.engine: sa.Engine | None = None
        self.id: list[str] = []
        self.skipped: set[Row] = set()
        self.scans: dict[tuple[str, ...], dict[tuple[str, ...], list[Offered]]] = {}
        self.queues: dict[tuple[Group | None, str], tuple[np.ndarray, list[Offered]]] = {}

    def open(self) -> None:
        try:
            url = self._address()
            options = {"read_only": True} if url.get_backend_name() == "duckdb" else {}
            self.engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=options)
            self._describe()
        except ImportError as error:
            raise InputError(f"The database's driver is not installed: {error}.") from None
        except sa.exc.SQLAlchemyError as error:
            raise InputError(f"The database cannot be read: {_cause(error)}") from None

    def close(self) -> None:
        if self.engine:
            self.engine.dispose()

    def listing(self) -> str:
        url = self._address()
        offer = self.table or " ".join(str(self.query).split())
        return f"{url.get_backend_name()}://{url.host or ''}:{url.port or ''}/{url.database} {offer} {self.key}"

    def supply(self) -> int:
        return self._select(sa.select(sa.func.count()).select_from(self.rows))[0][0]

    def shares(self, groups: Sequence[Group]) -> list[float]:
        @cache
        def left(columns: tuple[str, ...]) -> Counter[tuple[str, ...]]:
            scan = self._scan(columns)
            return Counter({values: sum(id not in self.skipped for _, id in rows) for values, rows in scan.items()})

        return [
            (tally := left(tuple(group.values)))[_meant(group)] / max(tally.total(), 1)
            if self._is_known(group)
            else math.nan
            for group in groups
        ]

    def can_target(self, group: Group) -> bool:
        return bool(group.values) and self._is_known(group) and _meant(group) in self._scan(tuple(group.values))

    def skip(self, ids: pa.Table) -> None:
        names = [name for column in ids.column_names if (name := find_column(self.names, column))]
        if len(names) < ids.num_columns:
            return  # its rows have no such id, so none is known to be the buyer's
        if names != self.id:
            self.id, self.skipped, self.scans, self.queues = names, set(), {}, {}
        self.skipped.update(_as_ids(ids))

    def fetch(self, order: Order) -> Delivery:
        # The cursor names its shuffle, so that it still holds under another name or seed.
        last, _, shuffle = (order.cursor or "").partition(" ")
        shuffle = shuffle or f"{self.context.seed} {self.context.name}"
        try:
            places, offered = self._queue(order.group, shuffle)
            at = int(np.searchsorted(places, np.uint64(int(last, 16)), "right")) if last else 0
            rows: list[Row] = []
            while at < len(offered) and len(rows) < order.count:  # again, if rows were deleted meanwhile
                keys: list[Row] = []
                while at < len(offered) and len(rows) + len(keys) < order.count:
                    if offered[at][1] not in self.skipped:
                        keys.append(offered[at][0])
                    at += 1
                rows += self._rows(keys)
        except sa.exc.SQLAlchemyError as error:
            message = f"The database cannot be read: {_cause(error)}"
            raise NotCharged(message, lasting=isinstance(error, sa.exc.ProgrammingError)) from None
        if not rows:
            raise SoldOut
        records = [dict(zip(self.names, row, strict=True)) for row in rows]
        return Delivery(records, f"{places[at - 1]:016x} {shuffle}", sold_out=at == len(offered))

    def _address(self) -> sa.URL:
        url = sa.make_url(self.url)
        if url.get_backend_name() in ("sqlite", "duckdb") and url.database and not url.database.startswith("file:"):
            if not (path := self.context.folder / url.database).is_file():  # the driver would make it
                raise InputError(f"{path} does not exist.")
            return url.set(database=str(path.resolve()))
        return url

    def _describe(self) -> None:
        if self.table:
            schema, _, name = self.table.rpartition(".")
            self.names = self._table_columns(name, schema or None)
            # The columns have no types, so that values pass just as the driver gives them.
            self.rows: Any = sa.table(name, *map(sa.column, self.names), schema=schema or None)
        else:
            query = sa.text(str(self.query).strip().rstrip(";").replace(":", r"\:") + "\n")
            self.names = self._columns_of(query.columns().subquery("offer"))
            if len(set(self.names)) < len(self.names):
                raise InputError(f"The query gives two columns one name: {', '.join(self.names)}. Rename one with AS.")
            self.rows = query.columns(*map(sa.column, self.names)).subquery("offer")
        if self.key:
            self._check_key()
        elif self.table:
            self.key = self._primary_key(name, schema or None)

    def _columns_of(self, rows: Any) -> list[str]:
        with self._connect() as connection:
            return list(connection.execute(sa.select(sa.text("*")).select_from(rows).where(sa.false())).keys())

    def _table_columns(self, name: str, schema: str | None) -> list[str]:
        assert self.engine
        try:
            return self._columns_of(sa.table(name, schema=schema))
        except sa.exc.DBAPIError:
            inspector = sa.inspect(self.engine)
            if name in (names := inspector.get_table_names(schema) + inspector.get_view_names(schema)):
                raise
            raise InputError(f'The database has no table "{self.table}".{suggest(name, names)}') from None

    def _primary_key(self, name: str, schema: str | None) -> list[str]:
        assert self.engine
        if self.engine.name == "duckdb":  # its driver cannot reflect a table
            keys = """SELECT constraint_column_names FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY'
                AND lower(table_name) = lower(:name) AND schema_name = coalesce(:schema, current_schema())"""
            return next((names for (names,) in self._select(sa.text(keys).bindparams(name=name, schema=schema))), [])
        return sa.inspect(self.engine).get_pk_constraint(name, schema)["constrained_columns"]

    def _check_key(self) -> None:
        for name in self.key:
            if not find_column(self.names, name):
                raise InputError(f'key = "{name}" is not a column.{suggest(name, self.names)}')
        self.key = [str(find_column(self.names, name)) for name in self.key]
        for key, rows in Counter(key for offered in self._scan(()).values() for key, _ in offered).items():
            if rows > 1 or None in key:
                raise InputError(f"key must name one row, but {', '.join(self.key)} is {list(key)} in {rows} of them.")

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        assert self.engine, "call open() first"
        with self.engine.connect() as connection:  # nothing is ever committed
            is_postgres = self.engine.name == "postgresql"
            yield connection.execution_options(postgresql_readonly=True) if is_postgres else connection

    def _select(self, statement: Any) -> list[Row]:
        with self._connect() as connection:
            return [tuple(row) for row in connection.execute(statement)]

    def _columns(self, names: Sequence[str]) -> list[Any]:
        return [self.rows.c[name] for name in names]

    def _is_known(self, group: Group) -> bool:
        """A `where` is DuckDB's SQL, and is not sent to another database."""
        return not group.where and all(self.spelling.their_column(self.names, name) for name in group.values)

    def _named_by(self, ours: Sequence[str]) -> list[str]:
        return [str(self.spelling.their_column(self.names, name)) for name in ours]

    def _scan(self, ours: tuple[str, ...]) -> dict[tuple[str, ...], list[Offered]]:
        """Every row, by what its values in these columns mean. Without a key, a whole row stands for it."""
        if ours not in self.scans:
            key = self.key or self.names
            rows = self._select(sa.select(*self._columns([*key, *self.id, *self._named_by(ours)])))
            first, last = len(key), len(key) + len(self.id)
            ids = _as_ids(to_table([dict(enumerate(row[first:last])) for row in rows])) if self.id else [()] * len(rows)
            meaning = cache(lambda theirs: tuple(map(folded, map(self.spelling.our_value, ours, theirs))))
            scan: dict[tuple[str, ...], list[Offered]] = {}
            for row, id in zip(rows, ids, strict=True):
                scan.setdefault(meaning(tuple(map(spell, row[last:]))), []).append((row[:first], id))
            self.scans[ours] = scan
        return self.scans[ours]

    def _queue(self, group: Group | None, shuffle: str) -> tuple[np.ndarray, list[Offered]]:
        """A group's rows and their places, in the order of sale."""
        if (group, shuffle) not in self.queues:
            ours = tuple(group.values) if group else ()
            offered = self._scan(ours).get(_meant(group) if group else (), [])
            keys = [key for key, _ in offered]
            places = self._places(keys, f"{shuffle} ")
            if group:
                # Keep clear of untargeted orders: take the later half first, and then work back towards them.
                # Each set of columns has its own shuffle of that half, since groups of two sets share rows.
                later = self._places(keys, f"{shuffle} {sorted(self._named_by(ours))}") >> np.uint64(1)
                places = np.where(places >= 2**63, later, ~places)
            ranks = np.argsort(places)
            self.queues[group, shuffle] = places[ranks], [offered[rank] for rank in ranks.tolist()]
        return self.queues[group, shuffle]

    def _places(self, keys: list[Row], salt: str) -> np.ndarray:
        seen: Counter[str] = Counter()
        digests = []
        for key in keys:
            text = str([spell(value) for value in key])
            if not self.key:  # equal rows are distinct records
                seen[text] += 1
                text += str(seen[text])
            digests.append(hashlib.blake2b((salt + text).encode(), digest_size=8).digest())
        return np.frombuffer(b"".join(digests), "<u8")

    def _rows(self, keys: list[Row]) -> list[Row]:
        if not self.key:
            return keys
        columns, at = self._columns(self.key), [self.names.index(name) for name in self.key]
        found = {}
        step = KEYS_PER_QUERY // len(columns)
        for chunk in (keys[start : start + step] for start in range(0, len(keys), step)):
            for row in self._select(sa.select(self.rows).where(_is_among(columns, chunk))):
                found[tuple(row[place] for place in at)] = row
        return [found[key] for key in keys if key in found]


def _is_among(columns: list[Any], keys: list[Row]) -> Any:
    if len(columns) == 1:
        return columns[0].in_([key for (key,) in keys])
    # SQL Server has no IN for tuples.
    return sa.or_(*(sa.and_(*(column == part for column, part in zip(columns, key, strict=True))) for key in keys))


def _meant(group: Group) -> tuple[str, ...]:
    return tuple(map(folded, group.values.values()))


def _as_ids(ids: pa.Table) -> list[Row]:
    return list(zip(*(as_key(column).to_pylist() for column in ids.columns), strict=True))


def _cause(error: Exception) -> str:
    """The driver's own words, without the statement and the link that SQLAlchemy adds."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
