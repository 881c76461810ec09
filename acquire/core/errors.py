"""Errors that a user can act on, each with the exit code it gives."""

from collections.abc import Iterable
from difflib import get_close_matches


class AcquireError(Exception):
    """Something failed. The message gives the place, the bad value and the way out."""

    exit_code = 1


class InputError(AcquireError, ValueError):
    """The user's file, option or array is wrong."""

    exit_code = 2


def suggest(value: object, options: Iterable[object], cutoff: float = 0.6) -> str:
    """A sentence, led by a space, that names the option nearest to `value`; empty if none is near.

    >>> suggest("budgte", ["budget", "seed"])
    ' Did you mean "budget"?'
    """
    by_lower_case = {str(option).lower(): option for option in options}
    near = get_close_matches(str(value).lower(), by_lower_case, n=1, cutoff=cutoff)
    return f' Did you mean "{by_lower_case[near[0]]}"?' if near else ""
