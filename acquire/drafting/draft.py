"""Tells from the user's tables which campaign to draft: one that buys records, or one that labels them."""

from collections.abc import Sequence
from pathlib import Path

from acquire.drafting import goal, matching
from acquire.drafting.base import Draft, DraftOptions
from acquire.drafting.buying import BuyingDraft
from acquire.drafting.labelling import LabellingDraft, find_unlabelled
from acquire.drafting.user_files import Role, UserFile, find_files, with_role


def draft_campaign(named: Sequence[Path], folder: Path, options: DraftOptions) -> Draft:
    """From the tables that are named or, with none, those in the folder. With nothing to draft, its text is empty."""
    notes: list[str] = []
    files = find_files(named, folder, notes)
    matching.match_columns(files)
    if not named:
        for file in _unrelated(files):
            notes.append(f"Left out: {file.path}, which has no column in common with the others.")
            files.remove(file)
    if job := find_unlabelled(files, options):
        return LabellingDraft(files, *job, folder, options, notes)
    validation = with_role(files, Role.VALIDATION)
    if validation and (label := goal.find_label(files, options.label)) and not validation.has_values(label):
        notes.append(f'Left out: {validation.path}, which has no "{label}" to score on.')
        files.remove(validation)
    return BuyingDraft(files, folder, options, notes)


def _unrelated(files: list[UserFile]) -> list[UserFile]:
    alone = [
        file
        for file in files
        if not any({*file.names.values()} & {*other.names.values()} for other in files if other is not file)
    ]
    return [file for file in alone if file.role is Role.VENDOR] if len(alone) < len(files) else []
