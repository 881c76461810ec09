"""The ways in which a run ends before its goal is met. None of them is a failure."""


class Stop(Exception):
    state: str


class Waiting(Stop):
    """For approval, a delivery or a score."""

    state = "waiting"


class Short(Stop):
    """Money, supply or rounds have ended."""

    state = "short"


class Interrupted(Waiting):
    def __init__(self) -> None:
        super().__init__("Stopped by Ctrl-C. Run it again to resume.")
