"""Every key of a campaign file, and the rules that tie them together."""

import math
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from acquire.core.errors import suggest
from acquire.core.money import MOST, PLACES
from acquire.training.spec import Model

MOST_GROUPS, MOST_SOURCES, MOST_POOLS = 10_000, 1_000, 32
Kind = Literal["labelled", "unlabelled", "autolabelled", "synthetic"]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _to_nine_places(amount: Decimal) -> Decimal:
    if amount != round(amount, PLACES):
        raise ValueError(f"{amount} has more than {PLACES} decimal places")
    return amount


def _without_sign(value: Any) -> Any:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _amount(value: Any) -> Any:
    if isinstance(value, str) or (isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e18):
        if isinstance(value, float) and not value.is_integer():
            raise ValueError(f"{value} is not a whole number of records")
        return value if isinstance(value, str) else int(value)
    raise ValueError(f'{value} is neither a number of records nor an amount such as "40 GB"')


Money = Annotated[Decimal, BeforeValidator(_without_sign), Field(ge=0, le=MOST), AfterValidator(_to_nine_places)]
Price = Annotated[
    str, BeforeValidator(lambda value: f"{Decimal(str(value)):f}" if type(value) in (int, float) else value)
]
Amount = Annotated[int | str, BeforeValidator(_amount)]  # records, or text with a unit
Values = Annotated[list[Any], BeforeValidator(_listed), Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Data(Section):
    id: Annotated[list[str], BeforeValidator(_listed)] = []
    id_scope: Literal["campaign", "source"] = "campaign"
    owned: Any = None  # a path, or from Python a table
    label: str | None = None
    validation: Any = None
    pool: str | None = None
    accept: str | None = None
    media: str | None = None
    unit: str | None = None
    size: str | None = None  # a column, or one amount for every record
    task: str | None = None
    language: str = "en"
    read: dict[str, Any] = {}


class Selection(Section):
    """Records named by the values of some columns, a condition, or both."""

    each: dict[str, Values] = {}
    where: str | None = None
    name: str | None = None

    @property
    def groups(self) -> int:
        return math.prod(map(len, self.each.values()))


class Require(Selection):
    count: Amount
    kinds: Annotated[list[Kind], BeforeValidator(_listed)] | None = None


class GroupGoal(Selection):
    target: float


class Goal(Section):
    metric: str = "accuracy"
    target: float
    higher_is_better: bool | None = None  # for the user's own metric
    rounds: Annotated[int, Field(ge=1, le=20)] = 3
    risk: Annotated[float, Field(gt=0, lt=1)] | None = None
    penalty: Annotated[float, Field(gt=0)] | None = None
    group: list[GroupGoal] = []

    @model_validator(mode="after")
    def _one_stake(self) -> Self:
        if self.risk is not None and self.penalty is not None:
            raise ValueError("give risk or penalty, not both")
        return self


class Pool(Section):
    where: str | None = None
    target: float | None = None
    like: str | None = None
    pilot: Amount | None = None


class Strategy(Section):
    sampler: str = "auto"
    planner: str = "auto"
    family: str | None = None
    correction: float | None = None


class Tier(Section):
    after: Count
    price: Price


class Vendor(Section):
    """What sources and labellers have in common. Every other key goes to the connector."""

    model_config = ConfigDict(extra="allow")

    type: Any = "file"  # a name, or from Python a Source or its class
    fee: Money = Decimal(0)
    setup: Money = Decimal(0)
    cap: Money | None = None
    min_order: Count = 1
    max_order: Count | None = None
    retries: Annotated[int, Field(ge=0, le=100)] = 5

    @model_validator(mode="after")
    def _order_sizes(self) -> Self:
        if self.max_order is not None and self.min_order > self.max_order:
            raise ValueError(f"min_order = {self.min_order} is more than max_order = {self.max_order}")
        return self


class SourceSpec(Vendor):
    price: Price | dict[str, Price]  # by value of split_by
    tiers: list[Tier] = []
    premium: Price | None = None
    refunds: Annotated[
        list[Literal["rejected", "duplicate"]],
        BeforeValidator(lambda value: ["rejected"] * value if isinstance(value, bool) else _listed(value)),
    ] = []
    limit: Amount | None = None
    max_size: Amount | None = None
    kind: Kind = "labelled"
    pool: str | None = None
    shares: Literal["learn"] | dict[str, Annotated[float, Field(ge=0, le=1)]] | None = None
    split_by: str | None = None
    rename: dict[str, str] = {}
    values: dict[str, dict[str, Any]] = {}
    label_price: Price | None = None
    labeller: Vendor | Literal["model"] | None = None
    select: Literal["random", "entropy", "least-confidence", "k-centres"] = "random"
    candidates: Annotated[float, Field(ge=1, le=100)] | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] = 0

    @property
    def labelled_later(self) -> bool:
        """Whether a record counts only once a label has been ordered for it."""
        return self.kind == "autolabelled" or self.label_price is not None

    @property
    def records_per_label(self) -> float:
        return self.candidates or (1 if self.select == "random" else 3)

    @model_validator(mode="after")
    def _labelling(self) -> Self:
        given = sorted({"label_price", "labeller", "select", "candidates", "threshold"} & self.model_fields_set)
        if given and self.kind not in ("unlabelled", "autolabelled"):
            raise ValueError(f'{given[0]} needs kind = "unlabelled" or "autolabelled"')
        if given and not self.labelled_later:
            raise ValueError(f"{given[0]} needs label_price, which may be 0")
        if self.labeller == "model" and self.kind != "autolabelled":
            raise ValueError('labeller = "model" needs kind = "autolabelled"')
        if self.labelled_later and self.split_by:
            raise ValueError("split_by cannot be used with records that are labelled later")
        if isinstance(self.price, dict) and not self.split_by:
            raise ValueError("a table of prices needs split_by")
        if (starts := [tier.after for tier in self.tiers]) != sorted(set(starts)):
            raise ValueError("tiers must be listed with `after` rising")
        return self


class Spec(Section):
    budget: Money
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    data: Data = Data()
    require: list[Require] = []
    goal: Goal | None = None
    model: Model = Model()
    strategy: Strategy = Strategy()
    pools: dict[str, Pool] = {}
    sources: Annotated[dict[str, SourceSpec], Field(min_length=1, max_length=MOST_SOURCES)]

    def pool_of(self, source: str) -> str:
        return self.sources[source].pool or source

    @property
    def home_pool(self) -> str:
        """Where owned records go when no pool's `where` takes them."""
        labelled = (name for name, source in self.sources.items() if source.kind == "labelled" or source.label_price)
        first = next((name for name in labelled if self.sources[name].kind != "autolabelled"), None)
        return self.data.pool or (self.pool_of(first) if first else "owned")

    @property
    def pool_names(self) -> list[str]:
        chosen = [name for name, pool in self.pools.items() if pool.where]
        return list(dict.fromkeys([*map(self.pool_of, self.sources), self.home_pool, *chosen]))

    @model_validator(mode="after")
    def _as_a_whole(self) -> Self:
        if not self.require and not self.goal:
            raise ValueError("there is nothing to buy for. Add a [[require]] or a [goal]")
        if (groups := sum(require.groups for require in self.require)) > MOST_GROUPS:
            raise ValueError(f"the requirements make {groups:,} groups, and the limit is {MOST_GROUPS:,}")
        for name, source in self.sources.items():
            if source.labelled_later and not self.data.label:
                raise ValueError(f"[sources.{name}] gets labels, so [data] needs label")
        if self.goal:
            self._check_goal()
            self._check_pools()
        return self

    def _check_goal(self) -> None:
        if self.model.type != "sklearn":
            return
        if not self.data.label:
            raise ValueError("[goal] needs [data] label, the column to predict")
        if self.data.owned is None and self.data.validation is None:
            raise ValueError("[goal] needs [data] validation or owned, to measure the score on")

    def _check_pools(self) -> None:
        names = self.pool_names
        if len(names) > MOST_POOLS:
            raise ValueError(
                f'there are {len(names)} pools, and the limit is {MOST_POOLS}. Join some with pool = "name"'
            )
        for name, pool in self.pools.items():
            if name not in names:
                raise ValueError(f"[pools.{name}] has no `where` and no source.{suggest(name, names)}")
            if (pool.target is not None or pool.like) and not pool.where:
                raise ValueError(f"[pools.{name}] needs `where` to have a target or be like another pool")
            if pool.like and (pool.target is None or not self.pools.get(pool.like, Pool()).where):
                raise ValueError(
                    f'[pools.{name}] like = "{pool.like}" needs a target, and a pool of that name with `where`'
                )


class Loaded(Section):
    """A valid campaign, with where it came from."""

    spec: Spec
    name: str  # for messages
    text: str  # as written, so with no secret in it
    folder: Path
    ledger: Path
    secrets: dict[str, str] = Field(repr=False)
