"""A target is met only on a blind random audit."""

from dataclasses import replace

import numpy as np
import pytest

from acquire.strategies.labels import Answers, Picks, Purpose, audit, fit_consensus, next_round
from acquire.strategies.labels.standard import standardise


@pytest.fixture(scope="module")
def proved(make_world, team):
    world = make_world(team, size=1000, apart=0.5)
    return world, *world.play(world.job(600, target=0.9))


def test_a_target_is_proved_for_a_part_of_the_experts_price(proved):
    world, job, last = proved
    assert (last.verdict, world.right(last.consensus) >= 0.9) == ("met", True)
    assert job.spent < 0.45 * 500


def test_the_labels_that_the_audit_checked_are_the_ones_given_out(proved):
    _, job, last = proved
    drawn_in = job.picks.round[job.picks.purpose == Purpose.AUDIT].max()
    answers = Answers(*(each[job.answers.round < drawn_in] for each in vars(job.answers).values()))
    picks = Picks(*(each[job.picks.round < drawn_in] for each in vars(job.picks).values()))
    frozen = fit_consensus(replace(job, answers=answers, picks=picks)).label
    is_changed = frozen != last.consensus.label
    assert (last.consensus.confidence[is_changed] == 1).all()


def test_the_proof_stands_with_no_labeller_at_hand(proved):
    world, job, last = proved
    again = next_round(replace(job, allowed=job.allowed * 0, most=world.job(0).allowed))
    assert (again.verdict, again.right) == ("met", last.right)


def test_a_higher_target_needs_more_work(proved):
    world, job, _ = proved
    further, last = world.play(replace(job, target=0.99))
    assert (last.verdict, further.spent > job.spent, world.right(last.consensus) >= 0.99) == ("met", True, True)


def test_records_that_come_after_the_audit_need_another(make_world, team):
    world = make_world(team, size=900, apart=0.5)
    whole = world.job(600, target=0.9)
    job, last = world.play(replace(whole, size=600, vectors=world.vectors[:600], allowed=whole.allowed[:600]))
    assert last.verdict == "met"
    job, last = world.play(replace(job, size=900, vectors=world.vectors, allowed=np.vstack([job.allowed, whole.allowed[600:]])))  # fmt: skip
    is_audit = job.picks.purpose == Purpose.AUDIT
    assert (last.verdict, len(set(job.picks.round[is_audit]))) == ("met", 2)
    assert np.sum(job.picks.record[is_audit] >= 600) > 5


def test_an_audit_that_is_not_answered_proves_nothing(proved):
    _, job, _ = proved
    is_earlier = job.answers.round < job.picks.round[job.picks.purpose == Purpose.AUDIT].max()
    answers = Answers(*(each[is_earlier] for each in vars(job.answers).values()))
    waiting = next_round(replace(job, answers=answers, most=np.tile([1, 3, 1], (1000, 1))))
    assert (waiting.verdict != "met", waiting.right.value > 0.85) == (True, True)


def test_without_a_trusted_labeller_nothing_is_proved(make_world, team):
    world = make_world(team[:2])
    job, last = world.play(world.job(500, target=0.7))
    assert (last.verdict, last.right.high - last.right.low > 0.05) == ("exhausted", True)
    assert job.spent < 30  # of the 61 that all answers would cost


def test_a_target_beyond_the_budget_buys_what_no_target_would(make_world, team):
    world = make_world(team, apart=0.4)
    job, last = world.play(world.job(10, target=0.995))
    assert (last.verdict, Purpose.AUDIT in job.picks.purpose) == ("spent", False)
    assert world.right(last.consensus) >= world.right(world.play(world.job(10))[1].consensus) - 0.02


@pytest.mark.parametrize("slow", [False, True])
@pytest.mark.parametrize("budget", [70, 120])
def test_short_money_is_kept_for_an_audit_that_labels_better_than_they_look_pass(make_world, slow, budget):
    sellers = [make_world.Seller(0.002, (0.85,)), make_world.Seller(0.5, trusted=True, slow=slow)]
    world = make_world(sellers, size=1200, classes=5, apart=3)
    _, last = world.play(world.job(budget, target=0.98))
    assert (last.verdict, world.right(last.consensus) >= 0.98) == ("met", True)


@pytest.mark.parametrize("errors", ["as believed", "twice as many", "anywhere"])
def test_the_risk_holds_even_if_the_doubts_mislead(make_world, errors):
    size, rng, missed = 2000, np.random.default_rng(0), []
    world = make_world([make_world.Seller(1, trusted=True)], size=size, classes=2)
    start, rows = standardise(world.job(size, target=0.95)).job, np.arange(size)
    for _ in range(200):
        doubt = rng.beta(0.7, 6, size)
        chance = {"as believed": doubt, "twice as many": 2 * doubt, "anywhere": doubt.mean()}[errors]
        is_wrong = rng.random(size) < chance
        drawn, chances = audit.draw(rows, doubt, 100, audit.design(doubt, 100, 0.1).size, np.inf, rng)
        none = np.zeros(len(drawn), int)
        picks = Picks(drawn, none, none + Purpose.AUDIT, chances, none, none + 1)
        job = replace(
            start, picks=picks, answers=Answers(drawn, none, none, is_wrong[drawn].astype(int), chances, none + 1)
        )
        is_wrong[audit.Audit(job, rows * 0, doubt).to_mend()] = is_wrong[drawn] = False
        missed.append(is_wrong.sum() > 100)
    assert 0.02 <= np.mean(missed) <= 0.14, np.mean(missed)
