"""Gives the labelling job as it now stands. What it keeps is keyed by the facts, so a restart finds the same."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from acquire.campaign.prices import label_prices
from acquire.campaign.spec import ConnectorSpec
from acquire.core.money import NANO, to_nanos
from acquire.engine.labelling.job import LabelJob, Offer
from acquire.engine.labelling.records import JobRecords, to_be_labelled
from acquire.records.labellers import LabellerRules
from acquire.records.view import View
from acquire.strategies.labels import Labeller
from acquire.vendors.live_source import LiveLabeller

if TYPE_CHECKING:
    from acquire.ledger.accounts import Accounts


class LabelJobs:
    def __init__(
        self,
        view: View,
        accounts: "Accounts",
        connected: Sequence[LiveLabeller] = (),
        say: Callable[[str], None] | None = None,
    ) -> None:
        """With no labellers `connected`, a job can only say where the labels stand."""
        self.view, self.accounts, self.say = view, accounts, say
        self.connected = {labeller.name: labeller for labeller in connected if labeller.connector}
        self.run = len(view.facts.runs) + 1
        self._records: JobRecords | None = None
        self._job: tuple[object, LabelJob] | None = None

    @property
    def records(self) -> JobRecords:
        numbers = to_be_labelled(self.view)
        if self._records is None or not np.array_equal(numbers, self._records.numbers):
            self._records = JobRecords(self.view, numbers, self.say)
        return self._records

    def now(self) -> LabelJob:
        view, accounts, records = self.view, self.accounts, self.records
        labellers = [each for each in view.rules.labellers.values() if self._takes_part(each)]
        offers = {labeller.name: self._offer(labeller) for labeller in labellers}
        spent = max(sum(accounts.of[name].spent for name in offers), 0)
        for_training = 0 if view.spec.wants_right_labels else to_nanos(view.spec.model.run_cost)
        left = max(accounts.left - for_training, 0)
        so_far = len(view.stored.answers.table), len(view.facts.plans), len(view.facts.orders), len(accounts.open)
        facts = records, offers, spent, left, so_far
        if self._job is None or self._job[0] != facts:
            self._job = facts, LabelJob(view, records, offers, spent * NANO, left * NANO)
        return self._job[1]

    def _takes_part(self, labeller: LabellerRules) -> bool:
        can_be_asked = labeller.connector is not None and not labeller.is_gone
        return not labeller.spec.exclude and (can_be_asked or self.view.stored.answers.has_voted(labeller))

    def _offer(self, labeller: LabellerRules) -> Offer:
        terms, account = labeller.connector or ConnectorSpec(), self.accounts.of[labeller.name]
        prices = label_prices(labeller.spec.price, terms, self.view.rules.size, labeller.place)
        live, size = self.connected.get(labeller.name), self.records.mean_size if prices.per_unit else 1
        metered = live.metered if live else account.metered * NANO / max(account.delivered, 1)
        price = prices.rates[0] * size * NANO + metered
        fee = (prices.fee + (0 if account.has_paid_setup else prices.setup)) * NANO
        offered = Labeller(price, labeller.spec.trusted, bool(live and live.is_slow), fee, terms.min_order)
        if not live:
            return Offer(offered)
        has_room = self.accounts.allowance(live.name, live.cap) * NANO >= price * terms.min_order + fee
        return Offer(offered, live.listing, live.option.is_open and has_room and not self._could_not_order(live))

    def _could_not_order(self, labeller: LiveLabeller) -> bool:
        """Whether a round of this run could place no order with it, as when its worst case is more than is left."""
        facts = self.view.facts
        ordered_in = {order.plan for order in facts.orders if order.source == labeller.name}
        ended = (plan for plan in facts.plans if plan.ended_in == self.run and plan.purpose == "labels")
        return any(labeller.name in plan.pools and plan.plan not in ordered_in for plan in ended)
