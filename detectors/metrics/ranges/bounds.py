"""How far from its forecast a metric may lie. Arrays are (metrics, partitions)."""

from typing import NamedTuple

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.metrics.metric import Metric, Scale
from oddlot.detectors.metrics.ranges import scales
from oddlot.detectors.metrics.ranges.forecasts import best_forecast, forecasts, lagged, median, quantiles
from oddlot.detectors.metrics.ranges.months import monthly_offset
from oddlot.detectors.metrics.settings import LEAST_HISTORY, MetricSettings

# The upper quartile of a normal error's size, in standard deviations. A quarter of the errors can be faults.
UPPER_QUARTILE = 1.15
# A scale from n errors is unsure, and is widened by 1 + this / n.
FEW_ERRORS = 6
# Rows on a schedule vary less than random ones, so only this much of the sampling error is a floor.
SAMPLING_FLOOR = 0.8
# An earlier error within REACH times the range is part of a long tail and not a fault, and the range then
# extends by the metric's margin. A fault, which stands apart from the tail, widens nothing.
REACH, TAIL_STEPS = 1.25, 3
# An error is routine, however far out, if more than this share and this number of the partitions had one.
ROUTINE, RECURRING = (0.12, 6), (0.03, 2)
ROUTINE_MARGIN = 1.5
# A seasonal or monthly offset is known to within this share of its size.
OFFSET_ERROR = 0.25
# Fewer rows are never a surprise. This many are, where a share has always been zero or a count always the same.
FEWEST_ROWS = 2.5
STEADY_COUNT_CHANGE = 0.03
# An extreme always fails at this many times the third furthest of the earlier ones.
MOST_BEYOND_RECORD = 10
# A level that changes by this factor fails, unless its rows are few or that is routine.
PLAIN_FACTOR = 7
# Rounding errors are no change.
PRECISION = 1e-9


class Series(NamedTuple):
    values: Floats
    sizes: Floats
    units: Floats
    slacks: Floats
    headrooms: Floats


class Bounds(NamedTuple):
    expected: Floats
    low: Floats
    high: Floats


def learn_bounds(
    settings: MetricSettings, metric: Metric, series: Series, at: Positions, months: Positions | None
) -> Bounds:
    """The range at each partition of `at`, from the values before it. NaN where there are too few."""
    windows, scale = settings.windows, metric.scale
    values = scales.forward(scale, series.values, series.units)
    found = forecasts(values, windows, max(int(at[0]) - windows.errors, 0), scale is Scale.COUNT)
    forecast, best = best_forecast(found, at, windows.errors // 2)
    errors = lagged(found[0].errors, at, range(1, windows.errors + 1))
    for position, each in enumerate(found[1:], 1):
        np.copyto(errors, lagged(each.errors, at, range(1, windows.errors + 1)), where=(best == position)[..., None])
    count = windows.errors - np.isnan(errors).sum(axis=-1)

    expected = (forecast.quick + forecast.slow) / 2
    centres = [forecast.quick, forecast.slow, *_first_seasons(values, at, settings)]
    offset = np.abs(forecast.offset)
    if months is not None:
        monthly = np.choose(best, [monthly_offset(each.errors, at, months) for each in found])
        centres += [expected + monthly * (1 + OFFSET_ERROR)]
        # Else the month's pattern would show in `expected` on days when it is only noise.
        usual = quantiles(np.abs(errors), 0.75)[0]
        expected = np.where(np.abs(monthly) > metric.surprise * usual, expected + monthly, expected)

    unit = _unit(scale, series, at, settings, expected)
    sizes = scales.backward(scale, expected) if scale is Scale.COUNT else series.sizes[:, at]
    sampling = scales.sampling_error(scale, sizes)
    usual_sampling = scales.sampling_error(scale, median(lagged(series.sizes, at, windows.seasons[0])))
    deviation = np.nan_to_num(quantiles(np.abs(errors[..., : windows.errors // 2]), 0.75)[0]) / UPPER_QUARTILE
    deviation *= np.fmax(sampling / usual_sampling, 1) * (1 + FEW_ERRORS / np.maximum(count, 1))
    if scale is Scale.RATIO:
        deviation = np.minimum(deviation, np.log(PLAIN_FACTOR) / metric.surprise)
    width = metric.surprise * np.maximum(deviation, SAMPLING_FLOOR * sampling * unit)
    steady = _is_steady(errors, count, windows.level)
    if scale is Scale.SHARE:
        never = steady & (expected == 0) & (count >= 2 * windows.level)
        fewest = np.arcsin(np.sqrt(np.minimum(FEWEST_ROWS / sizes, 1)))
        width = np.where(never, fewest, np.maximum(width, fewest))
    width = np.maximum(width, OFFSET_ERROR * offset)

    errors = np.sort(np.nan_to_num(errors, copy=False), axis=-1)
    tail = max(int(ROUTINE[0] * windows.errors), ROUTINE[1]) + 3
    sides = []
    for least, largest in ((metric.fall, -errors[..., :tail]), (metric.rise, errors[..., : -tail - 1 : -1])):
        if scale is Scale.EXTREME:
            least, largest = metric.fall or metric.rise, errors[..., : -tail - 1 : -1]
        start = np.maximum(width, (np.inf if least is None else least) * unit)
        if scale is Scale.COUNT:
            fixed = steady & (count >= 2 * windows.level)
            start = np.where(fixed, np.maximum(STEADY_COUNT_CHANGE, FEWEST_ROWS * sampling**2), start)
        sides.append(settings.tolerance * _with_tail(start, largest, count, metric))
    low, high = np.fmin.reduce(centres) - sides[0], np.fmax.reduce(centres) + sides[1]
    if scale is Scale.EXTREME:
        high = np.fmin(high, _furthest_plausible(values, at, settings))
    bounds = Bounds(*(scales.backward(scale, each) for each in (expected, low, high)))
    if scale is Scale.EXTREME:
        usual_median = median(lagged(series.units, at, windows.seasons[0]))
        bounds = _beyond_median(metric, bounds, series.units[:, at], usual_median)
    slack, headroom = (settings.tolerance * each[:, at] for each in (series.slacks, series.headrooms))
    bounds = Bounds(bounds.expected, bounds.low - slack, bounds.high + slack + headroom)
    # The first value has no forecast, and so no error.
    known = count >= LEAST_HISTORY - 1
    return Bounds(*(np.where(known, each, np.nan) for each in bounds))


def _first_seasons(values: Floats, at: Positions, settings: MetricSettings) -> list[Floats]:
    """Until a season has come round three times, its errors cannot show it, and any like partition is a forecast."""
    centres = []
    for lags in settings.windows.seasons[1:]:
        alike = lagged(values, at, lags)
        few = (~np.isnan(alike)).sum(axis=-1) < 3
        centres += [np.where(few, pick.reduce(alike, axis=-1), np.nan) for pick in (np.fmin, np.fmax)]
    return centres


def _furthest_plausible(values: Floats, at: Positions, settings: MetricSettings) -> Floats:
    """Where extremes vary by orders of magnitude, so many standard errors would allow millions of times the usual."""
    past = lagged(values, at, range(1, settings.windows.errors + 1))
    enough = (~np.isnan(past)).sum(axis=-1) >= 4 * LEAST_HISTORY
    third = -np.partition(-past, 2, axis=-1)[..., 2]
    return np.where(enough, third + settings.tolerance * np.log(MOST_BEYOND_RECORD), np.nan)


def _unit(scale: Scale, series: Series, at: Positions, settings: MetricSettings, expected: Floats) -> Floats:
    """What a least change is measured in. It comes from earlier partitions, so that a fault cannot enlarge it."""
    if scale not in (Scale.LEVEL, Scale.RATIO):
        return np.ones_like(expected)
    spread = quantiles(lagged(series.units, at, settings.windows.seasons[0]), 0.75)[0]
    # After a lasting change of scale, the spread must follow as quickly as the level does.
    spread = np.fmax(spread, median(lagged(series.units, at, range(1, settings.windows.level + 1))))
    return np.fmax(np.where(np.isnan(spread), series.units[:, at], spread), PRECISION * np.abs(expected))


def _is_steady(errors: Floats, count: Positions, level: int) -> Flags:
    """Whether the forecast has been exact but for a rare fault."""
    wrong = np.abs(errors) > PRECISION
    steady: Flags = (wrong[..., : 2 * level].sum(axis=-1) <= 1) & (wrong.sum(axis=-1) <= 0.1 * count)
    return steady


def _with_tail(width: Floats, largest: Floats, count: Positions, metric: Metric) -> Floats:
    """`largest` holds the largest errors on one side, in descending order."""
    share, least = RECURRING if metric.recurs else ROUTINE
    rank = np.maximum((share * count).astype(np.intp), least)
    width = np.maximum(width, ROUTINE_MARGIN * np.take_along_axis(largest, rank[..., None], axis=-1)[..., 0])
    for _ in range(TAIL_STEPS):
        width = np.maximum(
            width, metric.margin * np.where(largest <= REACH * width[..., None], largest, 0).max(axis=-1)
        )
    return width


def _beyond_median(metric: Metric, distances: Bounds, medians: Floats, usual: Floats) -> Bounds:
    """A value is no extreme merely because the median has moved away from it."""
    unbounded = np.full_like(medians, np.inf)
    if metric.rise:
        return Bounds(medians + distances.expected, -unbounded, np.fmax(medians, usual) + distances.high)
    return Bounds(medians - distances.expected, np.fmin(medians, usual) - distances.high, unbounded)
