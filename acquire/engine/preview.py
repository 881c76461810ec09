"""`check` and `plan`: what a run would find and do, with nothing spent."""

from typing import Any

from acquire.campaign.spec import Loaded
from acquire.core.errors import AcquireError
from acquire.engine import checks
from acquire.engine.course import Course
from acquire.engine.quote import Quote
from acquire.engine.state import opened
from acquire.ledger import status, versions
from acquire.ledger.store import reading
from acquire.strategy import find_sampler, make_sampler


def check(loaded: Loaded) -> dict[str, Any]:
    with reading(loaded.ledger) as ledger, opened(loaded, ledger) as state:
        course = Course(state, _never_spend)
        problem = course.market.problem(course.market.missing())
        make_sampler(find_sampler(state.spec.strategy.sampler, loaded.folder), **problem)  # it may refuse the problem
        sources = [
            {
                "source": vendor.name,
                "kind": vendor.origin.kind,
                "supply": None if vendor.supply == float("inf") else int(vendor.supply),
            }
            for vendor in state.vendors
        ]
        return {
            "ok": not course.lacking,
            "reason": course.lacking,
            "groups": state.tally.groups,
            "pools": state.intake.pools,
            "sources": sources,
            "unfitting": checks.unfitting_values(state),
            "notes": course.notes,
            "assumptions": list(state.intake.measure.assumptions),
        }


def plan(loaded: Loaded) -> Quote:
    """Training that costs nothing is done, and its scores are kept for the run."""
    access = status.writing_in_view if loaded.spec.goal else reading
    with access(loaded.ledger) as ledger, opened(loaded, ledger) as state:
        state.version = versions.unchanged_version(ledger, loaded, state.terms) or 0
        course = Course(state, _never_spend)
        pursuit, is_free = course.pursuit, not course.gauge.run_cost and not course.gauge.is_manual
        while (step := course.next_step()).action == "measure" and pursuit and is_free:
            course.gauge.measure(pursuit.data, step.subsets)
        alternatives = {"alternatives": pursuit.planning.alternatives()} if pursuit and pursuit.planning else {}
        awaited = [f"{len(state.open)} orders are still open, and are not counted here."] if state.open else []
        return step.quote | alternatives | {"warnings": [*step.quote.get("warnings", ()), *course.notes, *awaited]}


def _never_spend(nanos: int) -> None:
    if nanos:
        raise AcquireError("Only `acquire run` spends money.")
