"""Rows of any database that SQLAlchemy reaches, in a seeded random order, each once."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from acquire.core.errors import InputError, suggest
from acquire.core.values import find_column
from acquire.core.values.text import spell
from acquire.sources.base import Delivery, Group, NotCharged, Order, SoldOut, Source
from acquire.sources.spelling import Spelling, folded

try:
    import sqlalchemy as sa
except ImportError:
    raise InputError('A source of type "sql" needs SQLAlchemy: pip install "sqlalchemy>=2".') from None

KEYS_PER_QUERY = 900  # within every database's limit on parameters


class Sql(Source):
    """Each row's place is a seeded hash of its key, and the cursor is the last place sold.

    So no row comes twice, even if the table changes between runs, and the database needs no function of its own.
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
        self.queues: dict[Group | None, tuple[np.ndarray, list[tuple[Any, ...]]]] = {}
        self.tallies: dict[tuple[str, ...], dict[tuple[str, ...], Counter[tuple[Any, ...]]]] = {}

    def open(self) -> None:
        try:
            self.engine = sa.create_engine(self._address(), pool_pre_ping=True, hide_parameters=True)
            self._describe()
        except ImportError as error:
            raise InputError(f"The database's driver is not installed: {error}.") from None
        except sa.exc.NoSuchTableError:
            names = sa.inspect(self.engine).get_table_names() if self.engine else []
            raise InputError(f'The database has no table "{self.table}".{suggest(self.table, names)}') from None
        except sa.exc.SQLAlchemyError as error:
            raise InputError(f"The database cannot be read: {_cause(error)}") from None

    def close(self) -> None:
        if self.engine:
            self.engine.dispose()

    def supply(self) -> int:
        return self._spellings(Group("all")).total()

    def shares(self, groups: Sequence[Group]) -> list[float]:
        return [
            self._spellings(group).total() / max(self.supply(), 1) if self._is_known(group) else math.nan
            for group in groups
        ]

    def can_target(self, group: Group) -> bool:
        return bool(group.values and self._is_known(group) and self._spellings(group))

    def fetch(self, order: Order) -> Delivery:
        try:
            places, keys = self._queue(order.group)
            start = int(np.searchsorted(places, np.uint64(int(order.cursor, 16)), "right")) if order.cursor else 0
            rows: list[tuple[Any, ...]] = []
            while start < len(keys) and len(rows) < order.count:  # again, if rows were deleted meanwhile
                chosen = keys[start : start + order.count - len(rows)]
                rows += self._rows(chosen)
                start += len(chosen)
        except sa.exc.SQLAlchemyError as error:
            raise NotCharged(f"The database cannot be read: {_cause(error)}") from None
        if not rows:
            raise SoldOut
        records = [dict(zip(self.names, row, strict=True)) for row in rows]
        return Delivery(records, f"{places[start - 1]:016x}", sold_out=start == len(keys))

    def _address(self) -> sa.URL:
        url = sa.make_url(self.url)
        if url.get_backend_name() == "sqlite" and url.database and not url.database.startswith("file:"):
            if not (path := self.context.folder / url.database).is_file():  # SQLite would make it
                raise InputError(f"{path} does not exist.")
            return url.set(database=str(path))
        return url

    def _describe(self) -> None:
        assert self.engine
        if self.table:
            schema, _, name = self.table.rpartition(".")
            inspector = sa.inspect(self.engine)
            self.names = [column["name"] for column in inspector.get_columns(name, schema or None)]
            self.key = self.key or inspector.get_pk_constraint(name, schema or None)["constrained_columns"]
            # The columns have no types, so that values pass just as the driver gives them.
            self.rows: Any = sa.table(name, *map(sa.column, self.names), schema=schema or None)
        else:
            query = sa.text(str(self.query).strip().rstrip(";").replace(":", r"\:") + "\n")
            with self._connect() as connection:
                nothing = sa.select(sa.text("*")).select_from(query.columns().subquery("offer")).where(sa.false())
                self.names = list(connection.execute(nothing).keys())
            if len(set(self.names)) < len(self.names):
                raise InputError(f"The query gives two columns one name: {', '.join(self.names)}. Rename one with AS.")
            self.rows = query.columns(*map(sa.column, self.names)).subquery("offer")
        for name in self.key:
            if not find_column(self.names, name):
                raise InputError(f'key = "{name}" is not a column.{suggest(name, self.names)}')
        self.key = [str(find_column(self.names, name)) for name in self.key]
        if self.key:
            for *values, rows in self._select(self._tally(self.key).having(self._is_not_a_key()).limit(1)):
                raise InputError(f"key must name one row, but {', '.join(self.key)} is {values} in {rows} of them.")

    def _is_not_a_key(self) -> Any:
        return sa.or_(sa.func.count() > 1, *(column.is_(None) for column in self._columns(self.key)))

    def _connect(self) -> sa.Connection:
        assert self.engine, "call open() first"
        return self.engine.connect().execution_options(postgresql_readonly=True)  # and nothing is ever committed

    def _select(self, statement: Any) -> list[tuple[Any, ...]]:
        with self._connect() as connection:
            return [tuple(row) for row in connection.execute(statement)]

    def _columns(self, names: Sequence[str]) -> list[Any]:
        return [self.rows.c[name] for name in names]

    def _tally(self, names: Sequence[str]) -> Any:
        columns = self._columns(names)
        return sa.select(*columns, sa.func.count()).select_from(self.rows).group_by(*columns)

    def _is_known(self, group: Group) -> bool:
        """A `where` is DuckDB's SQL, and is not sent to another database."""
        return not group.where and all(self.spelling.their_column(self.names, name) for name in group.values)

    def _named_by(self, group: Group) -> list[str]:
        return [str(self.spelling.their_column(self.names, name)) for name in group.values]

    def _spellings(self, group: Group) -> Counter[tuple[Any, ...]]:
        """Each way in which the database spells a group's values, and how many rows have it."""
        ours = tuple(group.values)
        if ours not in self.tallies:
            tally: dict[tuple[str, ...], Counter[tuple[Any, ...]]] = {}
            for *theirs, rows in self._select(self._tally(self._named_by(group))):
                meant = tuple(map(folded, map(self.spelling.our_value, ours, theirs)))
                tally.setdefault(meant, Counter())[tuple(theirs)] = rows
            self.tallies[ours] = tally
        return self.tallies[ours].get(tuple(map(folded, group.values.values())), Counter())

    def _queue(self, group: Group | None) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
        """The places and keys of a group's rows, in the order of sale. Without a key, a whole row stands for it."""
        if group not in self.queues:
            key = self.key or self.names
            named_by = self._named_by(group) if group else []
            keys = self._select(sa.select(*self._columns([*key, *named_by])))
            if group:
                wanted = self._spellings(group)
                keys = [row[: len(key)] for row in keys if row[len(key) :] in wanted]
            places = self._places(keys, "")
            if group:
                # Keep clear of untargeted orders: take the later half first, and then work back towards them.
                # Each set of columns has its own shuffle of that half, since groups of two sets share rows.
                later = self._places(keys, str(sorted(named_by))) >> np.uint64(1)
                places = np.where(places >= 2**63, later, ~places)
            ranks = np.argsort(places)
            self.queues[group] = places[ranks], [keys[rank] for rank in ranks.tolist()]
        return self.queues[group]

    def _places(self, keys: list[tuple[Any, ...]], salt: str) -> np.ndarray:
        start = f"{self.context.seed} {self.context.name} {salt}"
        seen: Counter[str] = Counter()
        digests = []
        for key in keys:
            text = str([spell(value) for value in key])
            if not self.key:  # equal rows are distinct records
                seen[text] += 1
                text += str(seen[text])
            digests.append(hashlib.blake2b((start + text).encode(), digest_size=8).digest())
        return np.frombuffer(b"".join(digests), "<u8")

    def _rows(self, keys: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        if not self.key:
            return keys
        columns, at = self._columns(self.key), [self.names.index(name) for name in self.key]
        found = {}
        step = KEYS_PER_QUERY // len(columns)
        for chunk in (keys[start : start + step] for start in range(0, len(keys), step)):
            wanted = sa.tuple_(*columns).in_(chunk) if len(columns) > 1 else columns[0].in_([key for (key,) in chunk])
            for row in self._select(sa.select(self.rows).where(wanted)):
                found[tuple(row[place] for place in at)] = row
        return [found[key] for key in keys if key in found]


def _cause(error: Exception) -> str:
    """The driver's own words, without the statement and the link that SQLAlchemy adds."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
