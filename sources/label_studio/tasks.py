"""A record has one task, however often it is asked about, so that Label Studio gives it to no worker twice.

The task's data list an order's key for each answer that was ordered, and the nth worker's answer is the nth key's.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from acquire.sources.splitting import Rows

ORDERS, RECORD, LABELLER = "acquire_order", "acquire_record", "acquire_labeller"  # in each task's data
LONGEST_SKIPPED = timedelta(days=1)  # for which a skipped task waits for the other workers


class Task:
    def __init__(self, stored: dict[str, Any]) -> None:
        self.stored, self.data = stored, stored["data"]
        self.record, self.orders = self.data.get(RECORD), str(self.data.get(ORDERS) or "").split()
        made = sorted(
            (each for each in stored["annotations"] if not each["was_cancelled"]), key=lambda each: each["id"]
        )
        valid = [each for each in made if each.get("last_action") != "rejected"]
        self.annotations = list({worker_of(each): each for each in valid}.values())  # each worker's last
        self.skipped_by = {worker_of(each) for each in stored["annotations"] if each["was_cancelled"]}
        self.seen_by = set(map(worker_of, stored["annotations"]))
        self.is_closed = stored["is_labeled"] and len(valid) == len(made)

    @property
    def is_one_vote(self) -> bool:
        """Whether it is from version 0.2, which ordered one label, to be agreed by all of the task's workers."""
        return LABELLER not in self.data

    def annotations_for(self, key: str) -> Rows:
        return [each for each, order in zip(self.annotations, self.orders, strict=False) if order == key]

    def awaits(self, key: str) -> bool:
        if self.is_one_vote:
            return not self.is_closed and len(self.annotations) < (self.stored.get("overlap") or 1)
        return key in self.orders[len(self.annotations) :] and not (self.is_closed and self.has_its_overlap)

    @property
    def has_its_overlap(self) -> bool:
        """An import gives each task the project's number of workers, who would do more than is paid for."""
        return self.is_one_vote or self.stored["overlap"] == len(self.orders)

    def with_more(self, orders: list[str]) -> list[str]:
        """Its orders and these. Those that it was closed without are dropped, or they would take the next answers."""
        was_closed_short = self.is_closed and self.has_its_overlap
        return (self.orders[: len(self.annotations)] if was_closed_short else self.orders) + orders

    def without_rest_of(self, key: str) -> list[str]:
        """Its orders, less the answers that one of them still awaits."""
        answered = len(self.annotations)
        return self.orders[:answered] + [order for order in self.orders[answered:] if order != key]

    def change_to(self, orders: list[str]) -> dict[str, Any]:
        """The server does not itself open or close a task whose overlap has changed."""
        data = self.data | {ORDERS: " ".join(orders)}
        return {"data": data, "overlap": len(orders), "is_labeled": len(self.annotations) >= len(orders)}


def given_up(tasks: list[Task], key: str) -> list[Task]:
    """The tasks that an order awaits, if all were skipped and each has been seen by every worker or has lain long."""
    workers = {worker for task in tasks for worker in task.seen_by}

    def is_hopeless(task: Task) -> bool:
        if not task.skipped_by:
            return False
        untouched = datetime.now(UTC) - datetime.fromisoformat(task.stored["updated_at"])
        return task.seen_by == workers or untouched > LONGEST_SKIPPED

    awaited = [task for task in tasks if task.awaits(key)]
    return awaited if all(map(is_hopeless, awaited)) else []


def worker_of(annotation: dict[str, Any]) -> str:
    """The user's id, which unlike an address stays the same."""
    user = annotation.get("completed_by")
    user = user.get("id") if isinstance(user, dict) else user
    return f"annotation {annotation['id']}" if user is None else str(user)
