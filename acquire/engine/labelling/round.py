"""One `Label` step under way: its picks go out as orders, until each is answered or cannot be."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.engine.labelling.picks import picks_left
from acquire.engine.orders.basket import PricedOrder
from acquire.engine.orders.dispatcher import OrderDispatcher
from acquire.engine.orders.receiver import Receipt
from acquire.engine.steps import Label, Quote, StopReason
from acquire.records.open_ledger import OpenLedger
from acquire.vendors.live_source import LiveLabeller


class LabelRound:
    def __init__(
        self, step: Label, plan: int, opened: OpenLedger, labellers: list[LiveLabeller], dispatcher: OrderDispatcher
    ) -> None:
        self.step, self.plan, self.opened, self.dispatcher = step, plan, opened, dispatcher
        self.labellers = [labeller for labeller in labellers if labeller.connector]
        self.ended: StopReason | None = None
        self.queues = self._still_to_send()

    def learn(self, receipts: list[Receipt]) -> None:
        """Answers change nothing until the round has ended."""

    def quote_for_the_rest(self) -> Quote:
        return replace(self.step.quote, reason="The rest of this round may cost more than was approved.")

    def next_orders(self) -> list[PricedOrder]:
        """There are none if there is only waiting to do, or if the round has `ended`."""
        if any(labeller.closed for labeller in self.labellers):  # the others must not take over its share of the work
            self.ended = StopReason.SUPPLY
            return []
        if (orders := self._priced()) or self._is_under_way():
            return orders
        self.queues = self._still_to_send()  # what was refused, or came back unanswered
        if not (orders := self._priced()) and not self._is_under_way():
            self.ended = StopReason.MET
        return orders

    def _is_under_way(self) -> bool:
        is_pausing = any(labeller.pause for labeller, queue in self.queues.items() if len(queue))
        return is_pausing or any(order.task == "labels" for order in self.opened.accounts.open.values())

    def _priced(self) -> list[PricedOrder]:
        basket = self.dispatcher.basket(self.opened.accounts.left)
        for labeller, queue in self.queues.items():
            most = self.dispatcher.receiver.health.largest_order(labeller)
            is_on_trial = most < np.inf and labeller.open
            if len(queue) and labeller.option.is_open and not is_on_trial:
                self.queues[labeller] = queue[basket.add(labeller.option, min(len(queue), most), queue) :]
        return basket.orders

    def _still_to_send(self) -> dict[LiveLabeller, pa.Table]:
        self.opened.catch_up()
        view, queues = self.opened.view, {}
        for labeller in self.labellers:
            if len(picks := picks_left(view, self.plan, labeller)):
                records = view.stored.for_labeller(picks["record"].to_numpy())
                assert labeller.connector
                if labeller.connector.source.shows_suggestions:  # a record that was drawn at random is judged blind
                    shown = pc.if_else(pc.equal(picks["purpose"], "routed"), picks["expected"], None)
                    records = records.append_column("_suggested", shown)
                queues[labeller] = records.combine_chunks()
        return queues
