"""The status of a campaign that has not been run: what its owned data already gives."""

from acquire.campaign.amounts import Measure
from acquire.campaign.spec import Loaded
from acquire.core.money import exact
from acquire.ledger.status import Status, describe
from acquire.records.held import Held
from acquire.records.identity import Identity
from acquire.records.intake import Intake
from acquire.records.tally import Tally


def first_status(loaded: Loaded) -> Status:
    spec = loaded.spec
    intake = Intake(spec, Measure(spec.data), spec.pool_names if spec.goal else [])
    tally = Tally(intake)
    Held(loaded, intake).admit(Identity(intake.rules), tally)
    detail = {"budget": exact(spec.budget), "places": tally.places, "sources": list(spec.sources)}
    return describe("new", "", detail, tally.have.tolist(), [])
