"""Which of a partition's flagged rows are more than chance explains, and which of those have one cause.

Some rows cross epsilon by chance. An episode needs an extreme row, a run of flagged rows, or an excess of them.
Rows belong together only if they are off the same way in the same column, and lie in the same segment or entity.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddlot.warehouse.storage.hashing import Hashes

Times = NDArray[np.int64]
Positions = NDArray[np.intp]
Flags = NDArray[np.bool_]

RUN_LENGTHS = (3, 5, 10)
# With more episodes than this, the partition as a whole is odd.
MOST_EPISODES = 5
# A run ends at a pause of a 24th of the partition, or of this many usual waits between rows.
PAUSE_SHARE, PAUSE_WAITS = 1 / 24, 3


@dataclass(frozen=True)
class Rows:
    """When each row happened, in microseconds, and a hash of its segment or entity."""

    times: Times
    groups: Hashes


@dataclass(frozen=True)
class Flagged(Rows):
    """`oddities` has each row's odd columns, the oddest first, and which way each is off.

    An `extreme` row is beyond chance on its own.
    """

    oddities: Sequence[Sequence[tuple[str, bool]]]
    extreme: Flags


@dataclass(frozen=True)
class Chance:
    """What chance gives: the share of rows flagged, and how many it flags at a time.

    `false_alarm` is the chance of a false episode that each test may add to a partition.
    """

    rate: float
    cluster: int
    false_alarm: float


@dataclass(frozen=True)
class Episode:
    """`rows` are positions among the flagged rows. `evidence` is `extreme`, `run` or `excess`."""

    rows: Positions
    evidence: str


def find_episodes(flagged: Flagged, partition: Rows, chance: Chance, length: int) -> list[Episode]:
    """`length` is the partition's, in microseconds."""
    order = np.lexsort((partition.times, partition.groups))
    groups, times, expected = partition.groups[order], partition.times[order], len(order) * chance.rate
    episodes = []
    for rows in _by_cause_and_group(flagged):
        if len(rows) < RUN_LENGTHS[0] and not flagged.extreme[rows].any():
            continue
        group = flagged.groups[rows[0]]
        beside = times[groups.searchsorted(group) : groups.searchsorted(group, "right")]
        in_run = _in_runs(flagged.times[rows], beside, chance, expected)
        pause = length * max(PAUSE_SHARE, min(PAUSE_WAITS / len(beside), 1))
        members = _within_stretches(flagged.times[rows], flagged.extreme[rows] | in_run, pause)
        if members.any():
            episodes.append(Episode(rows[members], "run" if in_run.any() else "extreme"))
    others = len(flagged.times) - sum(len(episode.rows) for episode in episodes)
    is_excess = _at_least(others // chance.cluster, expected / chance.cluster) < chance.false_alarm / 10
    if is_excess or len(episodes) > MOST_EPISODES:
        return [Episode(np.arange(len(flagged.times)), "excess")]
    return episodes


def _by_cause_and_group(flagged: Flagged) -> Iterator[Positions]:
    """In time order. A row's cause is, of its oddities, the one that is oddest in the most rows."""
    leading = Counter(columns[0] for columns in flagged.oddities)
    ranks = {name: rank for rank, name in enumerate(sorted(leading, key=lambda name: (-leading[name], name)))}
    causes = np.array([min(ranks[name] for name in columns if name in ranks) for columns in flagged.oddities])
    order = np.lexsort((flagged.times, flagged.groups, causes))
    groups, causes = flagged.groups[order], causes[order]
    yield from np.split(order, np.flatnonzero((groups[1:] != groups[:-1]) | (causes[1:] != causes[:-1])) + 1)


def _within_stretches(times: Times, telling: Flags, pause: float) -> Flags:
    """The rows from the first to the last of each stretch of telling ones."""
    members, marked = np.zeros(len(times), bool), times[telling]
    for stretch in np.split(marked, np.flatnonzero(np.diff(marked) > pause) + 1) if len(marked) else ():
        members[times.searchsorted(stretch[0]) : times.searchsorted(stretch[-1], "right")] = True
    return members


def _at_least(count: int, expected: float | NDArray[np.float64]) -> NDArray[np.float64]:
    """The Poisson chance of `count` or more."""
    from scipy.special import pdtrc

    return np.asarray(pdtrc(count - 1, expected) if count else 1.0)


def _in_runs(flagged: Times, times: Times, chance: Chance, expected: float) -> Flags:
    """A scan statistic: flagged rows that lie among too few others."""
    edges = np.zeros(len(flagged) + 1, int)
    before, through = times.searchsorted(flagged), times.searchsorted(flagged, "right")
    for events in RUN_LENGTHS:
        if (length := events * chance.cluster) > len(flagged):
            break
        among = through[length - 1 :] - before[: len(flagged) - length + 1]
        by_chance = max(expected, 1) * _at_least(events - 1, among * chance.rate / chance.cluster)
        starts = np.flatnonzero(by_chance < chance.false_alarm / len(RUN_LENGTHS))
        edges[starts] += 1
        edges[starts + length] -= 1
    return np.cumsum(edges[:-1]) > 0
