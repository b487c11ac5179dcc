"""Why a row scored as it did."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

MAX_CONTRIBUTIONS = 10  # keeps the explanations of very wide rows small

Cue = tuple[str, str, str | None]  # a feature; "high", "low" or "is"; and for "is" its category, or None if missing


class Contribution(NamedTuple):
    """One feature's part in a score, in original units. `named` says that the reason mentions it."""

    feature: str
    value: float | str | None
    expected: float | str | None
    low: float | None
    high: float | None
    share: float
    named: bool


@dataclass(frozen=True)
class Explanation:
    """`contributions` come largest share first. `span` is the stretch of time that was odd, if there is one."""

    reason: str
    contributions: tuple[Contribution, ...]
    span: tuple[datetime, datetime] | None = None
    under_threshold: bool = False  # whether the reason says that the row is not an anomaly


def cues(explanation: Explanation) -> Iterator[tuple[Cue, float]]:
    """What the reason names, each with how far it lies from the expected value."""
    for part in explanation.contributions:
        if not part.named:
            continue
        if isinstance(part.value, float) and isinstance(part.expected, float):
            yield (part.feature, "high" if part.value > part.expected else "low", None), abs(part.value - part.expected)
        else:
            yield (part.feature, "is", None if part.value is None else str(part.value)), 0.0


def show_number(value: float, width: float = 0.0) -> str:
    """Four significant digits, or as many as it takes to resolve a range this wide."""
    size = abs(value)
    if not 1e-4 <= size < 1e15:
        return f"{value:.4g}"
    decimals = 3 - math.floor(math.log10(size))
    if 0 < width < math.inf:
        decimals = max(decimals, 1 - math.floor(math.log10(width)))
    text = f"{value:,.{min(max(decimals, 0), 12)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def describe_number(feature: str, value: float | None, low: float, high: float, condition: str = "") -> str:
    width = high - low or abs((value or 0) - low)
    shown = "missing" if value is None else show_number(value, width)
    return f"{feature} is {shown} (usually {_show_range(low, high, width)}{condition})"


@lru_cache(1024)  # rows share their usual ranges
def _show_range(low: float, high: float, width: float) -> str:
    return show_number(low, width) if low == high else f"{show_number(low, width)} to {show_number(high, width)}"


def describe_category(feature: str, value: str | None, share: float) -> str:
    shown = "missing" if value is None else repr(value if len(value) <= 60 else value[:59] + "…")
    seen = f"{show_number(float(f'{100 * share:.2g}'))}% of training rows" if share < 0.99 else "as usual"
    return f"{feature} is {shown} ({seen if share else 'never seen in training'})"
