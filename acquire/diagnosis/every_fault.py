"""One fault hides the next: a source cannot be opened while a key is wrong. This looks past each, for `check`."""

from collections.abc import Callable
from contextlib import suppress

from acquire.campaign import stand_ins
from acquire.campaign.goal_metric import planning_metric
from acquire.campaign.prices import record_prices
from acquire.campaign.sizes import RecordSize
from acquire.campaign.spec import CampaignFile, DataSpec, RequireSpec, ScoreGoalSpec, SourceSpec
from acquire.core.errors import NOTHING_SPENT, AcquireError, Faults, InputError, error_context, suggest
from acquire.ledger import access
from acquire.ledger.facts import Facts
from acquire.records.owned import OwnedData
from acquire.records.rules import RecordRules
from acquire.vendors.connect import connector_class, unknown_keys

_ANYTHING = RequireSpec.model_validate(stand_ins.REQUIREMENT)


def with_further_faults(
    first: InputError, load: Callable[..., CampaignFile], check: Callable[[CampaignFile], object]
) -> InputError:
    """`load` reads the campaign, and takes the keywords of `campaign.load.load`. `check` raises for faults."""
    messages = Faults([str(first)])
    with messages.gathering():
        load(with_secrets=False)
    with suppress(AcquireError):
        campaign, faults = load(despite_faults=True), Faults()
        sound = _with_sound_data(_with_sound_requirements(_with_known_keys(campaign, faults), faults), faults)
        if (goal := campaign.spec.goal) and not sound.spec.goal:  # its data is at fault, so `check` will not see it
            with faults.gathering():
                _check_metric(goal, campaign)
        for name, source in sound.spec.sources.items():
            for price in source.price.values() if isinstance(source.price, dict) else [source.price]:
                with faults.gathering():
                    record_prices(price, source, RecordSize(sound.spec.data, sound.spec.currency), f"[sources.{name}]")
        with messages.gathering():
            faults.raise_any(campaign.name)
        with messages.gathering():
            check(sound.model_copy(update={"ledger": campaign.ledger.with_suffix(".unused")}))
    lines = dict.fromkeys(line.removesuffix(NOTHING_SPENT) for message in messages for line in message.splitlines())
    return InputError("\n".join(lines) + NOTHING_SPENT) if len(lines) > len(str(first).splitlines()) else first


def _check_metric(goal: ScoreGoalSpec, campaign: CampaignFile) -> None:
    from acquire.training import metrics

    if campaign.spec.model.type != "manual":
        metrics.check(goal.metric, campaign.folder)
    planning_metric(goal)


def _changed(campaign: CampaignFile, **keys: object) -> CampaignFile:
    return campaign.model_copy(update={"spec": campaign.spec.model_copy(update=keys)})


def _with_known_keys(campaign: CampaignFile, faults: Faults) -> CampaignFile:
    sources = dict(campaign.spec.sources)
    for name, source in campaign.spec.sources.items():
        keys = {key: getattr(source, key) for key in source.model_fields_set}
        with suppress(InputError, ValueError), error_context(name):  # opening the source will say what is wrong
            for key, known in unknown_keys(connector_class(source, campaign.folder)[1], source).items():
                faults.append(f'[sources.{name}]: unknown key "{key}".{suggest(key, known)}')
                keys = stand_ins.respelt(keys, key, known)
                sources[name] = SourceSpec.model_validate(stand_ins.SOURCE)
            if sources[name] is not source:
                sources[name] = SourceSpec.model_validate(keys)
    return _changed(campaign, sources=sources)


def _with_sound_requirements(campaign: CampaignFile, faults: Faults) -> CampaignFile:
    """Each is read alone, under its own number."""
    sound, data = [], campaign.spec.data.model_copy(update={"accept": None})
    for before, require in enumerate(campaign.spec.require):
        sound.append(_ANYTHING)
        with faults.gathering():
            RecordRules(_changed(campaign, require=[*[_ANYTHING] * before, require], data=data))
            sound[-1] = require
    return _changed(campaign, require=sound)


def _with_sound_data(campaign: CampaignFile, faults: Faults) -> CampaignFile:
    keys = ("accept", "owned", "validation", "after")
    sound: DataSpec = campaign.spec.data.model_copy(update=dict.fromkeys(keys) | {"after": False})
    with access.empty(campaign.ledger) as ledger:
        facts = Facts(ledger)
        nobody = facts.erased()
    for key in keys:
        with faults.gathering():
            data = sound.model_copy(update={key: getattr(campaign.spec.data, key)})
            OwnedData(RecordRules(_changed(campaign, data=data)), facts, nobody)
            sound = data
    has_lost_data = any(getattr(sound, key) is not getattr(campaign.spec.data, key) for key in keys[1:])
    goal = None if has_lost_data else campaign.spec.goal
    return _changed(campaign, data=sound, goal=goal, require=campaign.spec.require or [_ANYTHING] * (not goal))
