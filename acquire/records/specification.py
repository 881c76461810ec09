"""Whether records are what their order asked for."""

import numpy as np
import pyarrow as pa

from acquire.core.values.text import spell
from acquire.records.groups import Combinations
from acquire.records.rules import RecordRules, SourceRules
from acquire.sources.base import Group


def fitting(group: Group, table: pa.Table, source: SourceRules, rules: RecordRules) -> np.ndarray:
    """Which records are of this group. A value or condition that the campaign no longer names rules none out."""
    fits = np.ones(len(table), bool)
    lists = [listed for each in rules.all_sets for listed in each.listed]
    for column, value in group.values.items():
        text = spell(value) or ""
        if listed := next((each for each in lists if each.column == column and text in each.texts), None):
            found = Combinations(table, [column])
            fits &= (listed.match(found.columns[column][0]) == listed.texts.index(text))[found.rows]
    conditions = [*(each.condition for each in rules.all_sets), *rules.pool_rules.values()]
    if condition := next((each for each in conditions if each and each.sql == group.where), None):
        fits &= condition.fits(table, dates=source.dates)
    return fits
