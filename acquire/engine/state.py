"""Everything that is known of a campaign at one moment. It is rebuilt from the ledger for each command."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from acquire.campaign.amounts import Measure
from acquire.campaign.spec import Loaded
from acquire.core import secrets
from acquire.core.errors import AcquireError, InputError
from acquire.core.hashing import digest_file
from acquire.core.money import exact, to_nanos
from acquire.engine.orders.connect import blaming, connect
from acquire.engine.orders.vendor import Offer, Vendor
from acquire.ledger import versions
from acquire.ledger.entry import Entry
from acquire.ledger.store import Ledger
from acquire.records.held import Held
from acquire.records.identity import OWNED, Identity
from acquire.records.intake import Intake, Origin
from acquire.records.tally import Tally
from acquire.sources.base import Group


class State:
    def __init__(self, loaded: Loaded, ledger: Ledger, stack: ExitStack) -> None:
        spec = self.spec = loaded.spec
        self.loaded, self.ledger = loaded, ledger
        past = ledger.rows("SELECT DISTINCT origin, kind, pool, task != 'records' FROM orders ORDER BY ALL")
        gone = {row[0]: row[1:] for row in past if row[0] not in spec.sources}
        pools = list(dict.fromkeys([*spec.pool_names, *(pool for _, pool, _ in gone.values())])) if spec.goal else []
        try:
            self.intake = Intake(spec, Measure(spec.data), pools)
            self.tally, self.identity = Tally(self.intake), Identity(self.intake.rules)
            self.held = Held(loaded, self.intake)
            self.vendors = connect(loaded, self.intake, stack)
            self.offers = [offer for vendor in self.vendors for offer in self._offers(vendor)]
        except InputError as error:
            raise InputError(f"{loaded.name}, {error} Nothing was spent.") from None
        self.labellers = {vendor.labeller: Offer(vendor.labeller) for vendor in self.vendors if vendor.labeller}
        self.origins = {vendor.origin.name: vendor.origin for vendor in self.vendors}
        self.files = {vendor.origin: vendor.shelf.file for vendor in self.vendors if vendor.shelf}
        for number, (name, (kind, pool, later)) in enumerate(gone.items(), OWNED + len(spec.sources) + 1):
            self.origins[name] = Origin(number, name, kind, pool, labelled_later=later)
        self.held.admit(self.identity, self.tally)
        self.budget, self.spent, self.committed = to_nanos(spec.budget), 0, 0
        self.open: dict[int, Entry] = {}
        self.round = self.version = 0
        versions.refuse_false_edits(ledger, loaded, self.terms)

    @property
    def left(self) -> int:
        """What the budget leaves."""
        return max(self.budget - self.spent - self.committed, 0)

    @cached_property
    def by_name(self) -> dict[tuple[str, str | None], Offer]:
        return {(offer.vendor.name, offer.group_name): offer for offer in [*self.offers, *self.labellers.values()]}

    @cached_property
    def targets(self) -> dict[Group, int]:
        """What an order can be targeted at, with its place in the tally."""
        intake = self.intake
        pools = {
            Group(f"pool {name}", where=rule.sql): intake.pool_place(name) for name, rule in intake.pool_rules.items()
        }
        return {group: place for place, group in enumerate(intake.groups)} | pools

    @cached_property
    def terms(self) -> versions.Terms:
        spec, sources = self.spec, {}
        for origin in dict.fromkeys(vendor.origin for vendor in self.vendors):
            file = self.files.get(origin)
            sources[origin.name] = {
                "rows": file and file.dataset.fingerprint,
                "replace": file and file.replace,
                "split_by": origin.spec and origin.spec.split_by,
                "kind": origin.kind,
                "intake": origin.spec and repr([origin.spec.rename, origin.spec.values, spec.data.accept]),
                "labelled_later": origin.labelled_later,
            }
        identity = {"seed": spec.seed, "id": spec.data.id, "id_scope": spec.data.id_scope, "media": spec.data.media}
        model = spec.goal and spec.model.fingerprint(self.loaded.folder)
        metric = spec.goal and [spec.goal.metric, digest_file(self.loaded.folder / spec.goal.metric.rpartition(":")[0])]
        return (
            identity
            | self.held.fingerprints
            | {"label": spec.data.label, "model": model, "metric": metric, "sources": sources}
        )

    def vendor(self, name: str) -> Vendor | None:
        """None for a source that has left the campaign, and for training."""
        offer = self.by_name.get((name, None))
        return offer.vendor if offer else None

    def detail(self) -> dict[str, Any]:
        """What `status` needs beside the ledger's own tables."""
        return {
            "budget": exact(self.spec.budget),
            "places": self.tally.places,
            "sources": [vendor.name for vendor in self.vendors],
        }

    def redact(self, text: str) -> str:
        return text and secrets.redact(text, self.loaded.secrets)

    def _offers(self, vendor: Vendor) -> list[Offer]:
        spec, line, place = vendor.origin.spec, vendor.line, f"[sources.{vendor.origin.name}]"
        if not spec or spec.premium is None:
            return [Offer(vendor)]
        with blaming(place):
            groups = [group for group in self.targets if line and line.call(line.source.can_target, group)]
        if not groups or vendor.labeller:
            raise InputError(f"{place} premium: this source cannot target any of the campaign's groups.")
        return [Offer(vendor), *(Offer(vendor, group) for group in groups)]


@contextmanager
def opened(loaded: Loaded, ledger: Ledger) -> Iterator[State]:
    """The campaign with its connectors open, before any order is replayed. No error leaves with a secret in it."""
    try:
        with ExitStack() as stack:
            yield State(loaded, ledger, stack)
    except AcquireError as error:
        error.args = (secrets.redact(str(error), loaded.secrets),)
        raise error from None
