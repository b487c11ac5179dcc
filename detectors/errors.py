"""What detectors raise on bad input."""

from collections.abc import Iterable
from difflib import get_close_matches


class DetectorError(ValueError):
    """The rows cannot be fitted or scored: no usable feature, too few rows, and the like."""


class SettingError(DetectorError):
    """A setting is wrong. `key` names it."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(key, message)
        self.key = key

    def __str__(self) -> str:
        return str(self.args[1])


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or else lists them."""
    names = sorted(choices)
    if close := get_close_matches(str(word), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."
