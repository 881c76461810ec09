"""How a program follows a run."""

from decimal import Decimal

from acquire.core.results import Quote, Status


class Watcher:
    """Whoever a run reports to, and asks for approval. This one hears nothing and approves nothing."""

    def say(self, text: str) -> None:
        """Something has happened that a person would want to know. Training may say it from another thread."""

    def quote(self, quote: Quote) -> None:
        """This is about to be bought."""

    def approve(self, most: Decimal, quote: Quote) -> bool:
        """May up to this much more be spent?"""
        return False

    def progress(self, status: Status) -> None:
        """The campaign has moved on. It is called at most four times a second."""
