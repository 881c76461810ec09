"""Times one round of labelling beside cleanlab's cross-validation and ActiveLab, and again at ten times the size.

Run `python -m studies.speed.labelling` with cleanlab installed. Each record has an LLM's answer, a fifth have a
worker's, and one in a hundred has the expert's. Each side runs in a process of its own, on one thread.
"""

import time

import click
import numpy as np
from threadpoolctl import threadpool_limits

from acquire.core.terminal import table
from acquire.strategies.labels import Answers, Job, Labeller, Picks, Purpose, next_round
from studies.speed.timing import time_python

FEATURES, CLASSES, WORKERS, FOLDS = 384, 10, 5, 5
LABELLERS = [Labeller(0.002), Labeller(0.05), Labeller(0.5, trusted=True)]
ONE_IN, SKILLS, MOST = (1, 5, 100), (0.8, 0.7, 1.0), (1, 3, 1)
APART = 0.13  # the classes' centres, against the noise: a linear model is then right about four times in five


def made_up(size: int) -> Job:
    rng = np.random.default_rng(0)
    truth = rng.integers(CLASSES, size=size)
    vectors = rng.standard_normal((size, FEATURES), np.float32)
    for kind, centre in enumerate(APART * rng.standard_normal((CLASSES, FEATURES), np.float32)):
        vectors[truth == kind] += centre
    vectors /= np.sqrt(FEATURES, dtype=np.float32)
    rows = [np.arange(0, size, step) for step in ONE_IN]
    record, labeller = np.concatenate(rows), np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    count, ones = len(record), np.ones(len(record), int)
    label = np.where(rng.random(count) < np.take(SKILLS, labeller), truth[record], rng.integers(CLASSES, size=count))
    worker = np.where(labeller == 1, rng.integers(WORKERS, size=count), 0)
    allowed = np.tile(MOST, (size, 1))
    allowed[record, labeller] -= 1
    answers = Answers(record, labeller, worker, label, np.full(count, np.nan), ones)
    picks = Picks(record, labeller, ones * Purpose.PILOT, 1 / np.take(ONE_IN, labeller), -ones, ones)
    spent = sum(len(own) * each.price for own, each in zip(rows, LABELLERS, strict=True))
    return Job(size, CLASSES, vectors, LABELLERS, allowed, answers, picks, budget=4 * spent, spent=spent)


def with_cleanlab(job: Job) -> None:
    """As its tutorial on active learning has it: majority vote, a cross-validated model, and ActiveLab's scores."""
    from cleanlab.multiannotator import get_active_learning_scores, get_majority_vote_label
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    answers = job.answers
    _, column = np.unique(answers.labeller * WORKERS + answers.worker, return_inverse=True)
    votes = np.full((job.size, column.max() + 1), np.nan)
    votes[answers.record, column] = answers.label
    labels = get_majority_vote_label(votes)
    chances = cross_val_predict(LogisticRegression(), job.vectors, labels, cv=FOLDS, method="predict_proba")
    np.argsort(get_active_learning_scores(votes, chances)[0])


@click.command(help=__doc__)
@click.option("--records", default=100_000, show_default=True)
@click.option("--only", type=click.Choice(["acquire", "cleanlab"]), help="Print one side's seconds of CPU.")
def main(records: int, only: str | None) -> None:
    if only:
        if only == "cleanlab":
            with_cleanlab(made_up(1000))  # so that its imports are not timed
        job = made_up(records)
        with threadpool_limits(1):
            started = time.process_time()
            (next_round if only == "acquire" else with_cleanlab)(job)
            click.echo(time.process_time() - started)
        return
    rows = []
    for side, size in (("cleanlab", records), ("acquire", records), ("acquire", 10 * records)):
        timed = time_python("-m", "studies.speed.labelling", "--only", side, "--records", size)
        rows.append([side, f"{size:,}", f"{float(timed.output):.2f}", f"{timed.megabytes:,.0f}"])
    click.echo(table(["", "Records", "CPU seconds", "Peak MB"], rows))


if __name__ == "__main__":
    main()
