"""What recurs on a day of the month, such as billing on the first or the last."""

from calendar import monthrange
from datetime import date

import numpy as np

from oddlot.detectors.core.arrays import Floats, Positions

MONTHS = 3


def month_lags(day: int) -> list[list[int]]:
    """The days back to the same day in earlier months, counted from their starts and from their ends."""
    today = date.fromordinal(day)
    from_end = monthrange(today.year, today.month)[1] - today.day
    lags: list[list[int]] = [[], []]
    for back in range(1, MONTHS + 1):
        year, month = divmod(12 * today.year + today.month - 1 - back, 12)
        length = monthrange(year, month + 1)[1]
        for found, number in zip(lags, (min(today.day, length), max(length - from_end, 1)), strict=True):
            found.append((today - date(year, month + 1, number)).days)
    return lags


def monthly_offset(errors: Floats, at: Positions, lags: Positions) -> Floats:
    """The error that two of the last three months share. `lags` is (partitions, 2, months)."""
    past = np.nan_to_num(errors.take(np.maximum(at[:, None, None] - lags, 0), axis=1))
    middle: Floats = np.sort(past, axis=-1)[..., MONTHS // 2]
    from_start, from_end = middle[..., 0], middle[..., 1]
    offset: Floats = np.where(np.abs(from_start) >= np.abs(from_end), from_start, from_end)
    return offset
