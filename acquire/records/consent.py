"""Tells from a record's own cells that its person has withdrawn."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.core import values
from acquire.core.values.arrays import strings

# Prolific lists everyone who began a study. It overwrites the demographics of those who withdrew, and gives a status.
_PROLIFIC_COLUMNS = ("Submission id", "Participant id", "Completion code", "Time taken", "session_id", "entered_code")
_PROLIFIC_DEMOGRAPHICS = ("Age", "Sex")
_PROLIFIC_MARKS = ("consent_revoked", "consent revoked")
_PROLIFIC_STATUSES = ("returned", "timed-out", "timed_out", "rejected")
_WITHDRAWN = ("withdrawn", "withdrew", "revoked", *_PROLIFIC_MARKS)
# The whole name must ask it. "I know that my consent can be withdrawn" gets a yes from those who stay.
_ASKS_IF_WITHDRAWN = re.compile(
    "{who}?(is|has|was)?(consent(is|was)?{gone}|{gone}consent)(by{who}|flag|yn)?".format(
        gone="(withdrawn|withdrew|revoked)", who="(participant|respondent|subject|speaker|patient|customer|user)"
    )
)
_YES = ("true", "yes", "y", "1")


def telling_columns(names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The columns that `has_withdrawn` needs, each with the values that mean a withdrawal."""
    names = list(names)
    telling: dict[str, tuple[str, ...]] = {}
    prolific = [found for name in _PROLIFIC_COLUMNS if (found := values.find_column(names, name))]
    if len(prolific) > 1 and (status := values.find_column(names, "Status")):
        telling = dict.fromkeys(prolific, ()) | {status: _PROLIFIC_STATUSES}
    for name in _PROLIFIC_DEMOGRAPHICS:
        if found := values.find_column(names, name):
            telling[found] = _PROLIFIC_MARKS
    for name in names:
        if "consent" in name.lower():
            asks_if_withdrawn = _ASKS_IF_WITHDRAWN.fullmatch("".join(filter(str.isalpha, name.lower())))
            telling[name] = _YES if asks_if_withdrawn else _WITHDRAWN
    return telling


def has_withdrawn(table: pa.Table, label: str | None) -> np.ndarray:
    """Which rows say so. The label does not count: there, "revoked" is a class."""
    withdrawn = np.zeros(len(table), bool)
    for name, marks in telling_columns(table.column_names).items():
        if marks and name != label:
            spellings = pc.unique(table[name]).drop_null() if not pa.types.is_nested(table[name].type) else strings([])
            found = [text for text in values.as_text(spellings).to_pylist() if values.fold(text) in marks]
            if found:
                withdrawn |= np.asarray(pc.is_in(values.as_text(table[name]), strings(found)))
    return withdrawn
