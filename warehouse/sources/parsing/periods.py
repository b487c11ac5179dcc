"""Typing a column period by period, so that a later cell of a growing file never retypes earlier rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.warehouse.sources.parsing.numbers import is_mostly_typed

Periods = NDArray[np.int64]
# Gives the period of each time, such as its day. Later periods have greater numbers.
PeriodsOf = Callable[[pa.Array], Periods]
# For rows without a readable time, which must settle nothing.
NO_PERIOD = np.iinfo(np.int64).max


class PeriodSurvey:
    """For a column of which only some cells fit a type: how many do in each period."""

    def __init__(self) -> None:
        self._counts: dict[int, NDArray[np.int64]] = defaultdict(lambda: np.zeros(4, np.int64))

    def add(self, periods: Periods, flags: list[pa.Array]) -> None:
        """`flags` tell which cells are filled, fit, have a fraction, and look like codes."""
        distinct, places = np.unique(periods, return_inverse=True)
        counts = np.array(
            [np.bincount(places[np.asarray(flag.fill_null(False))], minlength=len(distinct)) for flag in flags]
        )
        for period, own in zip(distinct.tolist(), counts.T, strict=True):
            if own[0] and period != NO_PERIOD:
                self._counts[period] += own

    def __bool__(self) -> bool:
        return bool(self._counts)

    def starts_typed(self) -> bool:
        """A column that starts as text stays text, which holds any later cell as it was written."""
        return self._is_typed(min(self._counts))

    def text_periods(self) -> list[int]:
        texts = [period for period in self._counts if not self._is_typed(period)]
        return [*texts, NO_PERIOD] if self._counts else []

    def _is_typed(self, period: int) -> bool:
        filled, fitting, fractions, codes = self._counts[period].tolist()
        return is_mostly_typed(filled, fitting, measured=fractions > 0, codes=codes > 0)


def alike(periods: Periods, text_periods: list[list[int]]) -> Iterator[tuple[NDArray[np.intp], list[bool]]]:
    """The rows in groups, each with whether each column is text in it. All rows of a period are in one group."""
    distinct, places = np.unique(periods, return_inverse=True)
    is_text = np.array([np.isin(distinct, own) for own in text_periods]).T
    patterns, groups = np.unique(is_text, axis=0, return_inverse=True)
    for group, pattern in enumerate(patterns):
        yield np.flatnonzero(groups[places] == group), pattern.tolist()
