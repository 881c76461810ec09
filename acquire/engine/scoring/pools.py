"""The pools that the planner sees: those of the campaign file, and those that the records turn out to call for.

Sources go by the names that `status` lists, so each part of a file with `split_by` is judged by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from acquire.ledger.facts import LayoutRow
from acquire.records.rules import RecordRules, SourceRules
from acquire.records.view import View


@dataclass(frozen=True)
class Pool:
    name: str
    index: int  # of the group or pool that counts its records, for buying more
    barred: tuple[str, ...]  # sources that do not supply it
    only: str | None = None  # the one source that does

    def takes(self, source: str) -> bool:
        return source not in self.barred and self.only in (None, source)


@dataclass(frozen=True)
class PoolLayout:
    """How a campaign has rearranged its pools. The ledger has a row for each change."""

    groups: tuple[str, ...] = ()  # each holds the goal back, and is a pool by itself
    noisy: tuple[str, ...] = ()  # sources that have left a shared pool, so that scores can show what each is worth
    junk: tuple[str, ...] = ()  # sources whose records are in no pool

    @classmethod
    def last_of(cls, rows: Sequence[LayoutRow], view: View) -> "PoolLayout":
        """Under today's names, and without what an edit to the campaign file has done away with."""
        if not rows:
            return cls()
        row, rules, todays_name = rows[-1], view.rules, view.stored.history.todays_name
        noisy = [name for name in map(todays_name, row.noisy) if _entries(name, rules) and shares_pool(name, rules)]
        junk = [name for name in map(todays_name, row.junk) if _entries(name, rules)]
        return cls(tuple(name for name in row.groups if name in rules.score_groups), tuple(noisy), tuple(junk))

    def pools(self, rules: RecordRules) -> list[Pool]:
        """Those of the campaign file come first, by name: the order in which it lists them decides nothing."""
        pools = [
            Pool(name, rules.pool_index(name), self.junk if name in rules.pool_rules else self.junk + self.noisy)
            for name in sorted(rules.pools)
        ]
        for name in self.noisy:
            index = rules.pool_index(rules_of(name, rules).pool)
            pools.append(Pool(f"{name} alone" if name in rules.pools else name, index, self.junk, name))
        return pools + [Pool(name, rules.score_groups[name], self.junk) for name in self.groups]

    def earlier(self) -> list["PoolLayout"]:
        """The layouts that this one may have grown from, itself first."""
        return [
            PoolLayout(self.groups[:groups], self.noisy[:noisy], self.junk)
            for groups in range(len(self.groups), -1, -1)
            for noisy in range(len(self.noisy), -1, -1)
        ]


def owned_in_pools(view: View) -> dict[str, int]:
    """How many of the records in each pool of the campaign file are the user's own."""
    hits = view.counts.hits(view.owned.groups[view.owned.counted])
    return {name: int(hits[view.rules.pool_index(name)]) for name in view.rules.pools}


def rules_of(source: str, rules: RecordRules) -> SourceRules:
    return rules.sources[max(_entries(source, rules), key=len)]


def _entries(source: str, rules: RecordRules) -> list[str]:
    """The entries under [sources] that it is, or may be a part of."""
    return [name for name in rules.sources if f"{source}/".startswith(f"{name}/")]


def shares_pool(source: str, rules: RecordRules) -> bool:
    own = rules_of(source, rules)
    return own.name != source or sum(each.pool == own.pool for each in rules.sources.values()) > 1
