"""A file cannot be counted unless it has the columns that the campaign needs."""

from acquire.core import values
from acquire.core.errors import InputError, suggest
from acquire.records.column_names import describe_absent, likely_column
from acquire.records.rules import SourceRules
from acquire.records.view import View


def check_file_columns(theirs: list[str], source: SourceRules, view: View) -> None:
    spec, data, rules = view.spec, view.spec.data, view.rules
    faults = [
        f'rename: there is no column "{column}".{suggest(column, theirs)}'
        for column in source.spec.rename
        if not values.find_column(theirs, column) and not values.find_column(theirs, column.partition(".")[0])
    ]
    columns = our_columns(theirs, source, view)
    sells_labels = source.spec.kind == "unlabelled" and source.spec.labelled_later and not source.spec.labeller
    label = data.label if sells_labels or not source.withholds_labels else None
    needed = [*data.id, data.media, rules.size.column, label]
    if source in rules.own_accepts:
        needed += [name for name in rules.own_accepts[source].columns if name != data.label]
    lacking = rules.absent_columns(columns)
    if all(lacking) and not spec.goal and data.label not in lacking and len(spec.sources) > 1:  # no record could count
        needed += [name for each in rules.sets for name in each.columns]
    if absent := [name for name in dict.fromkeys(needed) if name and not values.find_column(columns, name)]:
        others = (name for name in rules.named_columns if name not in absent and not values.find_column(columns, name))
        absent += [name for name in others if likely_column(name, columns)]  # so that one `rename` is enough
        faults.append(f"there is {describe_absent(absent, columns, source)}.")
    for column in source.spec.values:
        if not values.find_column([*columns, *absent], column):
            ours = source.spec.rename.get(values.find_column(source.spec.rename, column) or "")
            hint = f' After `rename` it is "{ours}": write values.{ours}.' if ours else suggest(column, columns)
            faults.append(f'values: there is no column "{column}".{hint}')
    if faults:
        raise InputError(" ".join(faults))


def our_columns(theirs: list[str], source: SourceRules, view: View) -> list[str]:
    return list(dict.fromkeys([*view.rules.our_names(theirs, source), *source.spec.rename.values()]))
