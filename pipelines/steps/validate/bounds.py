"""What each statistic of a partition may be, learned from the partitions before it.

Bounds rest on quartiles of the trailing profiles and never on earlier verdicts: one bad partition does not
move them, and a lasting shift does once it fills a quarter of the window.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddlot.pipelines.steps.validate.profile import LEVELS, ColumnProfile, Profile
from oddlot.warehouse import columns as col

Floats = NDArray[np.float64]

LEAST_HISTORY = 3
# Fewer values say little about a distribution; such rows are judged only by the detector.
LEAST_VALUES = 30
CHECKED_QUANTILES = {"quantile_10": 1, "quantile_50": 9, "quantile_90": 17}


class Bound(NamedTuple):
    expectation: str
    column: str | None
    observed: float
    low: float
    high: float
    problem: str | None = None


@dataclass(frozen=True)
class History:
    """`same_phase` holds the positions in `profiles` of those one and two seasons (weeks, for days) back."""

    profiles: Sequence[Profile]
    same_phase: Sequence[int]
    tolerance: float

    def usual(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The usual range of each column of (partitions, statistics), and the slack that its width earns."""
        ordered = np.sort(values, axis=0)
        low, high = ordered[len(values) // 4], ordered[-1 - len(values) // 4]
        outer = len(values) // 10 if len(values) >= 10 else len(values) // 4
        width = np.maximum(high - low, (ordered[-1 - outer] - ordered[outer]) / 2)
        slack = width * (4 + 60 / len(values) ** 2) * self.tolerance
        if self.same_phase:
            seasonal = values[list(self.same_phase)]
            low, high = np.minimum(low, seasonal.max(axis=0)), np.maximum(high, seasonal.min(axis=0))
        return low, high, slack

    def with_values(self, name: str, kind: str) -> tuple["History", list[ColumnProfile]]:
        """The part of the history in which a column has enough values of a kind."""
        found = [(position, profile.columns.get(name)) for position, profile in enumerate(self.profiles)]
        kept = {at: column for at, column in found if column and column.kind == kind and column.sampled >= LEAST_VALUES}
        same_phase = [index for index, position in enumerate(kept) if position in self.same_phase]
        return History([self.profiles[position] for position in kept], same_phase, self.tolerance), list(kept.values())


def expected_kinds(profiles: Sequence[Profile], candidates: Sequence[str]) -> dict[str, str]:
    """The kind of each candidate that most of the profiles could use as a feature."""
    expected = {}
    for name in candidates:
        columns = (profile.columns.get(name) for profile in profiles)
        votes = Counter(column.kind for column in columns if column and column.sampled)
        if 2 * votes.total() > len(profiles):
            expected[name] = votes.most_common(1)[0][0]
    return expected


def learn_bounds(
    profile: Profile, history: History, candidates: Sequence[str], required: Sequence[str]
) -> Iterator[Bound]:
    expected = expected_kinds(history.profiles, candidates)
    for name in dict.fromkeys([*required, *expected]):
        yield _schema(name, profile.columns.get(name), expected.get(name))
    if len(history.profiles) < LEAST_HISTORY:
        return
    yield _row_count(profile, history)
    for name, kind in expected.items():
        if (column := profile.columns.get(name)) is None:
            continue
        yield _null_share(name, column, profile.rows, history)
        usable, past = history.with_values(name, kind)
        if column.kind == kind and column.sampled >= LEAST_VALUES and len(past) >= LEAST_HISTORY:
            yield from (_numbers if kind == col.NUMBER else _categories)(name, column, past, usable)


def _schema(name: str, column: ColumnProfile | None, kind: str | None) -> Bound:
    problem = None
    if column is None:
        problem = f"column {name!r} is missing; restore it, or change the settings that use it, such as `features`"
    elif kind and not col.is_usable_as(column.kind, kind):
        problem = f"column {name!r} holds {column.kind} values where it used to hold {kind} values"
        problem += "; if it is a code, make it text in `read.types`" * (column.kind == col.TEXT)
    return Bound("schema", name, float(problem is None), 1, 1, problem)


def _row_count(profile: Profile, history: History) -> Bound:
    low, high, slack = history.usual(np.log([past.rows for past in history.profiles]))
    factor = np.exp(min(float(slack), 10)) * 3**history.tolerance
    fewest, most = np.exp(low) / factor, np.exp(high) * factor
    return Bound("row_count", None, profile.rows, max(0, fewest - 4 * fewest**0.5), most + 4 * most**0.5)


def _null_share(name: str, column: ColumnProfile, rows: int, history: History) -> Bound:
    shares = [past.columns[name].null_share if name in past.columns else 1.0 for past in history.profiles]
    _, high, slack = history.usual(np.array(shares))
    noise = 4 * np.sqrt(high * (1 - high) / rows) + 2 / rows
    return Bound(
        "null_share", name, column.null_share, 0, min(1, float(high + slack + 0.1 * history.tolerance + noise))
    )


def _median(values: Floats) -> Floats:
    middle: Floats = np.sort(values, axis=0)[len(values) // 2]
    return middle


def _scale(table: Floats) -> float:
    """A column's natural unit: its spread on a livelier partition, and at least its resolution."""
    spread, deviation = np.sort(table[:, 1:3], axis=0)[-1 - len(table) // 4]
    steps = np.diff(np.sort(table[:, 3:], axis=None))
    # Coarse readings sit on one value for days, and then move by a whole step.
    resolution = min(steps[steps > 0].min(initial=np.inf), 3 * deviation)
    return float(max(spread, resolution) or table[:, 2].max() or 1e-9 * max(abs(table[0, 0]), 1))


def _numbers(name: str, column: ColumnProfile, past: list[ColumnProfile], history: History) -> Iterator[Bound]:
    table = np.array([[each.mean, each.spread, each.deviation, *each.quantiles] for each in [*past, column]])
    curve, scale, noise = _median(table[:-1])[3:], _scale(table[:-1]), 6 / np.sqrt(column.sampled)
    table[:, 2] = np.abs(table[:, 3:] - curve).mean(axis=1) / scale
    observed, (low, high, slack) = table[-1].tolist(), history.usual(table[:-1])
    allowance = history.tolerance + noise
    least, most = (low - slack - allowance * scale).tolist(), (high + slack + allowance * scale).tolist()
    yield Bound("mean", name, observed[0], least[0], most[0])
    factor = 2.5**history.tolerance * np.exp(noise)
    # Ties at the winsorising quantile can take all the spread away.
    narrowest = max(0, low[1] - slack[1]) / factor if curve[3] < curve[-4] else 0
    yield Bound("spread", name, observed[1], narrowest, max(high[1], scale) * factor + slack[1])
    for expectation, at in CHECKED_QUANTILES.items():
        # A quantile moves with the mean, and one of steps jumps to its neighbour by chance.
        room = slack[0] + scale + curve[min(at + 3, len(LEVELS) - 1)] - curve[max(at - 3, 0)]
        yield Bound(expectation, name, observed[3 + at], least[3 + at] - room, most[3 + at] + room)
    yield Bound("distance", name, observed[2], 0, high[2] + slack[2] + slack[0] / scale + allowance)


def _categories(name: str, column: ColumnProfile, past: list[ColumnProfile], history: History) -> Iterator[Bound]:
    """Total variation distance from the usual shares."""
    values = sorted({value for each in [*past, column] for value in each.categories})
    shares = np.array([[each.categories.get(value, 0) for value in values] for each in [*past, column]])
    distances = np.abs(shares - _median(shares[:-1])).sum(axis=1) / 2
    _, high, slack = history.usual(distances[:-1])
    noise = np.sqrt(len(column.categories) / column.sampled)
    yield Bound("distance", name, distances[-1], 0, float(high + slack + 0.25 * history.tolerance + noise))
