"""Whoever a run reports to, and asks for approval."""

from decimal import Decimal
from typing import Any


class Watcher:
    """Hears nothing and approves nothing. `progress` may be called from another thread."""

    def say(self, text: str) -> None:
        """Something has happened that a person would want to know."""

    def quote(self, quote: dict[str, Any]) -> None:
        """This is about to be bought."""

    def approve(self, most: Decimal, quote: dict[str, Any]) -> bool:
        """May up to this much more be spent?"""
        return False

    def progress(self, status: dict[str, Any]) -> None:
        """The ledger has changed."""
