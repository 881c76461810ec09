"""Applies `[model] encoder` to the tables of a run. This happens before they go to a worker, which needs no encoder."""

from dataclasses import replace
from typing import TYPE_CHECKING

from acquire.core.errors import InputError
from acquire.training import media
from acquire.training.spec import Model
from acquire.training.task import Job, Task

if TYPE_CHECKING:
    import pandas as pd

    from acquire.training.encoders import Encoder


class Encoding:
    """With no encoder named, tables pass through as they are.

    An estimator whose columns we prepare gets a vector in place of each text or file. The user's own code gets plain
    columns of numbers as its features, and still finds the text or path in the table.
    """

    def __init__(self, model: Model, task: Task, train: "pd.DataFrame") -> None:
        self.model, self.task = model, task
        self.encoder: Encoder | None = None
        if model.encoder:
            from acquire.training import encoders

            # The validation records are the same in every run, so the same columns are taken for text.
            table = train if task.validation is None else task.validation
            features = table[model.features_of(table, task)]
            self.encoder = encoders.Encoder.for_table(
                model.encoder, features, task.media, task.folder, task.cache, task.say
            )
            self.widens = _picks_its_own_columns(model, task)

    def table(self, table: "pd.DataFrame") -> "pd.DataFrame":
        if self.encoder is None:
            return table
        return self.encoder.widen(table) if self.widens else self.encoder.encode(table)

    def apply(self, task: Task, job: Job) -> tuple[Model, Task, Job]:
        """The same run, with the encoder's work done."""
        if self.encoder is None:
            return self.model, task, job
        train = self.table(job.train)
        validation, unlabelled = (
            None if each is None else self.table(each) for each in (task.validation, job.unlabelled)
        )
        features, exclude = self.model.features_of(job.train, task), list(task.exclude)
        if self.widens:
            features = [name for name in features if name not in self.encoder.columns]
            features += list(train.columns[job.train.shape[1] :])
            exclude += self.encoder.columns
        else:
            exclude = [name for name in exclude if name not in self.encoder.columns]
        model = self.model.model_copy(update={"encoder": None, "features": features, "ignore": []})
        task = replace(task, validation=validation, exclude=exclude, media=None)
        return model, task, replace(job, train=train, unlabelled=unlabelled)

    def check(self, tables: list["pd.DataFrame"]) -> None:
        """Encode one record, and read every media file that the model would."""
        self.table(tables[0][:1])
        for name in self.model.features_of(tables[0], self.task):
            if name == self.task.media or media.holds_content(tables[0][name]):
                media.check([file for table in tables if name in table for file in media.files_in(table[name])])


def _picks_its_own_columns(model: Model, task: Task) -> bool:
    if model.type != "sklearn" or model.estimator is None:
        return model.type != "sklearn"
    from acquire.training.estimators import picks_columns, reads_text

    estimator = model.load_estimator(task.folder)
    if reads_text(estimator):
        raise InputError("The estimator counts words itself, so it cannot use `encoder`. Remove one of the two.")
    return picks_columns(estimator)
