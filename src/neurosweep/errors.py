"""The error that users see as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Bad input or a failed check. The message says what was found, where, and what to do."""


def closest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to a mistyped word, or nothing when there are no choices."""
    nearest = difflib.get_close_matches(word, list(choices), n=1, cutoff=0)
    return f"Closest: {nearest[0]!r}." if nearest else ""
