"""Drafts a campaign that labels the user's own records."""

from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from acquire.campaign.classes import Classes
from acquire.campaign.spec import MOST_CLASSES, RIGHT_LABELS
from acquire.core import values
from acquire.core.errors import InputError, listed
from acquire.core.terminal import counted, in_quotes
from acquire.core.values.nested import is_list
from acquire.drafting import goal, ids
from acquire.drafting.base import GUESS, PLACEHOLDER, Draft, DraftOptions, amount, line
from acquire.drafting.user_files import Role, UserFile, categories
from acquire.records.column_names import words_of
from acquire.records.columns import has_value
from acquire.records.spelling import inline_toml, toml_key

BUDGET = 100  # a placeholder, as are the prices
PRICES = {"expert": "0.60", "crowd": "0.05"}
MOSTLY_LABELLED = 0.8  # of its rows. Such a table has gaps, and is not waiting for its labels


def find_unlabelled(files: list[UserFile], options: DraftOptions) -> tuple[UserFile, str] | None:
    """The table whose records are to be labelled, and the column for the labels; None if that is not the job."""
    records = [file for file in files if file.role in (Role.VENDOR, Role.OWNED)]
    named = [file for file in records if {"unlabelled", "unlabeled"} & set(words_of(file.path.stem))]
    is_asked = bool(options.classes or options.tags)
    if not (is_asked or named or len(records) == len(files) == 1) or not records:
        return None
    label = _find_label(files, options, is_new_allowed=is_asked)
    if label is None and not (is_asked or named):
        return None
    label = label or "label"
    shares = {file: has_value(file.shaped(), label).mean() for file in named or records}
    waiting = [file for file, share in shares.items() if share < (1 if is_asked or named else MOSTLY_LABELLED)]
    if len(waiting) > 1:
        raise InputError(f"Name the one table to label, of {listed([str(file.path) for file in waiting])}.")
    if is_asked and not waiting:
        raise InputError(f'Every record has its "{label}" already. For new labels, name a new column with --label.')
    return (waiting[0], label) if waiting else None


def _find_label(files: list[UserFile], options: DraftOptions, is_new_allowed: bool) -> str | None:
    tables = [file.shaped() for file in files]
    if options.label and is_new_allowed:
        names = [name for table in tables for name in table.column_names]
        return values.find_column(names, options.label) or options.label
    if options.classes:
        wanted = set(map(values.fold, options.classes))
        for table in tables:
            for name in table.column_names:
                found = set(map(values.fold, categories(table[name])))
                if 2 * len(found & wanted) > len(found) and (len(tables) > 1 or not has_value(table, name).all()):
                    return name
    if (label := goal.find_label(files, options.label)) or is_new_allowed:
        return label
    return _begun_column(tables[0]) if len(tables) == 1 else None


def _begun_column(table: pa.Table) -> str | None:
    """In a table of text or media, the only column that is mostly empty and has a few values."""
    from acquire.training.encoders import suggest_encoder

    sparse = [name for name in table.column_names if 0 < has_value(table, name).mean() < 0.5]
    begun = [name for name in sparse if _classes_in([table[name]])]
    return begun[0] if len(begun) == 1 and suggest_encoder(table, never=begun) else None


def _classes_in(columns: list[pa.ChunkedArray]) -> list[str]:
    """In their commonest spellings. There are none if the values seldom repeat, as numbers and free text do."""
    counts: Counter[str] = Counter()
    for column in columns:
        texts = values.as_text(pc.list_flatten(column) if is_list(column.type) else column)
        counts.update(text.strip() for text in texts.filter(~values.is_missing(texts)).to_pylist())
    spellings = {values.fold(text): text for text, _ in reversed(counts.most_common())}
    return sorted(spellings.values()) if 2 <= len(spellings) <= min(MOST_CLASSES, 0.8 * counts.total()) else []


class LabellingDraft(Draft):
    def __init__(
        self,
        files: list[UserFile],
        unlabelled: UserFile,
        label: str,
        folder: Path,
        options: DraftOptions,
        notes: list[str],
    ) -> None:
        super().__init__(files, folder, options, notes)
        self._check_prices(PRICES, "labeller with a price for each answer")
        self.unlabelled = unlabelled
        # No `rename` applies to these tables, so each is used only under its own names.
        self.label = next((theirs for theirs, ours in unlabelled.names.items() if ours == label), label)
        self.labelled = self._labelled_files()
        waiting = int((~has_value(unlabelled.table, self.label)).sum())
        self.purpose = f"to label {counted(waiting, 'record')} of {unlabelled.path.name}"
        if given := len(unlabelled.table) - waiting:
            self.notes.append(f'{given:,} of its rows have their "{self.label}" already, which is taken as right.')
        target = "# " + line("target", "0.95", "the share to get right. Without it, the most that the budget buys")
        blocks = [
            self._data(),
            ["[goal]", line("metric", inline_toml(RIGHT_LABELS), 'or a model\'s, such as "accuracy"'), target],
            self._model(unlabelled.table, self.label),
            *self._labellers(),
        ]
        self.text = self._document(blocks, BUDGET)

    def _labelled_files(self) -> dict[Role, UserFile]:
        found: dict[Role, UserFile] = {}
        for file in self.files:
            if file is self.unlabelled:
                continue
            role = Role.OWNED if {"labelled", "labeled"} & set(words_of(file.path.stem)) else file.role
            has_labels = values.find_column(file.table.column_names, self.label)
            if role in (Role.OWNED, Role.VALIDATION) and has_labels and role not in found:
                found[role] = file
            else:
                self.notes.append(f"Left out: {file.path}. If it has right labels, name it as [data] owned.")
        return found

    def _data(self) -> list[str]:
        from acquire.training.encoders import media_column

        lines = ["[data]", line("unlabelled", self._path(self.unlabelled)), *self._id()]
        for role, file in self.labelled.items():
            lines.append(line(role, self._path(file), f"{GUESS}: records whose labels are right"))
            self.guesses.append(f"{file.path.name} is {role} data, whose labels are right.")
        if media := media_column(self.unlabelled.table[:200].select(self._plain_columns()).to_pandas()):
            lines.append(line("media", inline_toml(media), f"{GUESS}: paths to files"))
        lines.append(line("label", inline_toml(self.label), "" if self.options.label else GUESS))
        if not self.options.label:
            self.guesses.append(f'The labels go in "{self.label}".')
        return lines + self._classes()

    def _plain_columns(self) -> list[str]:
        return [field.name for field in self.unlabelled.table.schema if field.type == pa.string()]

    def _id(self) -> list[str]:
        """Only an id that every row has for itself: with any other, some records would get no label."""
        files = [*self.labelled.values(), self.unlabelled]
        chosen = ids.choose_id(files, [])
        if len(chosen) != 1 or not all(chosen[0] in file.table.column_names for file in files):
            return []
        column = self.unlabelled.table[chosen[0]]
        if pc.count_distinct(column).as_py() < len(column):
            return []
        self.guesses.append(f'The id is "{chosen[0]}".')
        lines = [line("id", inline_toml(chosen[0]), GUESS)]
        if any(file.has_own_ids or file.why_excluded for file in files):
            lines.append(line("id_scope", '"source"', f"{GUESS}: each table numbers its own rows"))
        return lines

    def _classes(self) -> list[str]:
        tables = [file.table for file in (self.unlabelled, *self.labelled.values())]
        columns = [table[name] for table in tables if (name := values.find_column(table.column_names, self.label))]
        are_lists = any(
            is_list(column.type) and (pc.max(pc.list_value_length(column)).as_py() or 0) > 1 for column in columns
        )
        key = "tags" if self.options.tags or (are_lists and not self.options.classes) else "classes"
        names, found = list(self.options.classes or self.options.tags), _classes_in(columns)
        if names:
            known = Classes(dict.fromkeys(names, ""), are_tags=key == "tags")
            if others := [name for name in found if known.named_by(name) is None]:
                self.to_do.append(f'"{self.label}" also has {in_quotes(others)}. List them, or empty those cells.')
        elif names := found:
            self.guesses.append(f"The {key} are those in the labels so far: {in_quotes(names, 12)}.")
            self.to_do.append(f"Add any {key} that have not come up yet.")
        else:
            raise InputError(f'No classes show in "{self.label}". List them, as in: --classes "refund,lost card,other"')
        described = (f'{toml_key(name)} = ""' for name in names)
        return ["", f"[data.{key}]".ljust(32) + "# say what each one means, and the labellers are told", *described]

    def _labellers(self) -> list[list[str]]:
        """Only the one that needs no account is switched on."""
        prices = {
            name: line(
                "price",
                amount(self._price(name) or usual),
                "" if self._price(name) else f"{PLACEHOLDER}: for each answer",
            )
            for name, usual in PRICES.items()
        }
        if not self._price("expert"):
            self.to_do.append(f"Set the expert's price. {PRICES['expert']} an answer is only a placeholder.")
        self.to_do.append("To spend less, complete and uncomment [labellers.llm] or [labellers.crowd].")
        expert = [
            "[labellers.expert]",
            line("type", '"folder"', "each order is a spreadsheet to fill in"),
            line("path", '"expert"'),
            prices["expert"],
            line("trusted", "true", "its answer is taken as the truth"),
        ]
        llm = [
            "[labellers.llm]",
            line("type", '"openai"', "or, with base_url, any server that speaks its API"),
            line("model", '"your-model"'),
            line("input_price", '"$0.40 per Mtok"'),
            line("output_price", '"$1.60 per Mtok"'),
        ]
        crowd = [
            "[labellers.crowd]",
            line("type", '"label-studio"'),
            line("url", '"https://studio.example.com"'),
            line("api_key", '"${LABEL_STUDIO_API_KEY}"'),
            prices["crowd"],
            line("most_per_record", "5", "workers who may be asked about one record"),
        ]
        return [expert, *([f"# {each}" for each in lines] for lines in (llm, crowd))]
