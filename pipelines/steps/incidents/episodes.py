"""Which of a partition's flagged rows are more than chance explains, and how they group.

Some rows cross epsilon by chance. An episode needs an extreme row, a run of flagged rows, or an excess of
them. The warehouse joins episodes across partition edges into incidents.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.detectors.core.base import Model
from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.hashing import Hashes, hash_rows
from oddlot.warehouse.storage.ledger import moment
from oddlot.warehouse.storage.records import Episode, Result

Times = NDArray[np.int64]

# The chance of a false incident that each test may add to a partition.
FALSE_ALARM = 1e-3
RUN_LENGTHS = (3, 5, 10)
# The chance rate is itself an estimate.
RATE_MARGIN = 2
MOST_EPISODES = 20
EVERY_SEGMENT = ""


@dataclass(frozen=True)
class Grouping:
    columns: tuple[str, ...]
    partition_length: timedelta
    # Overlapping windows flag this many rows for one odd value.
    echo: int = 1

    def hashes(self, rows: pa.Table) -> Hashes:
        return hash_rows(rows.select(self.columns))

    def names(self, rows: pa.Table) -> pa.Array:
        values = rows.select(self.columns).to_pylist() if self.columns else [{}] * len(rows)
        return pa.array([", ".join(f"{name}={value}" for name, value in row.items()) for row in values], pa.string())


class EpisodeFinder:
    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping
        self._times: list[Times] = []
        self._groups: list[Hashes] = []
        self._flagged: list[pa.Table] = []

    def add(self, rows: pa.Table, flagged: pa.Table) -> None:
        self._times.append(times_of(rows))
        if self._grouping.columns:
            self._groups.append(self._grouping.hashes(rows))
        kept = flagged.select([col.TIME, col.KEY, col.SCORE, col.REASON, col.SEGMENT])
        self._flagged.append(kept.append_column(col.HASH, pa.array(self._grouping.hashes(flagged))))

    def episodes(self, model: Model, result: Result) -> list[Episode]:
        flagged = pa.concat_tables(self._flagged).sort_by([(col.HASH, "ascending"), (col.TIME, "ascending")])
        if not len(flagged) or model.tuning is None:
            return []
        times = np.concatenate(self._times)
        rate = RATE_MARGIN * max(model.tuning.chance_rate, 1 / (model.tuning.rows + 1))
        extreme = len(times) * model.chance(flagged[col.SCORE].to_numpy()) < FALSE_ALARM
        spans = self._spans(flagged, times, extreme, rate)
        unexplained = len(flagged) - sum(rows.stop - rows.start for rows, _, _ in spans)
        echo = self._grouping.echo
        if len(spans) > MOST_EPISODES or _at_least(unexplained // echo, len(times) * rate) < FALSE_ALARM / 10:
            return [_episode(result, 0, flagged, EVERY_SEGMENT, "excess", self._gap(len(times)))]
        return [
            _episode(result, number, flagged[rows], flagged[col.SEGMENT][rows.start].as_py(), evidence, gap)
            for number, (rows, evidence, gap) in enumerate(spans)
        ]

    def _spans(
        self, flagged: pa.Table, times: Times, extreme: NDArray[np.bool_], rate: float
    ) -> list[tuple[slice, str, int]]:
        """Stretches of `flagged`, each with its evidence and how long a pause would end it."""
        groups = np.concatenate(self._groups) if self._groups else np.zeros(0, np.uint64)
        order = np.argsort(groups)
        groups, flagged_times, spans = groups[order], times_of(flagged), []
        found = np.unique(flagged[col.HASH].to_numpy(), return_index=True, return_counts=True)
        for group, start, count in zip(*found, strict=True):
            own, is_extreme = flagged_times[start : start + count], extreme[start : start + count]
            if count < RUN_LENGTHS[0] and not is_extreme.any():
                continue
            members = order[groups.searchsorted(group) : groups.searchsorted(group, "right")]
            all_own = np.sort(times[members] if self._groups else times)
            in_run = _in_runs(own, all_own, rate, len(times) * rate, self._grouping.echo)
            telling, gap = np.flatnonzero(is_extreme | in_run), self._gap(len(all_own))
            for rows in np.split(telling, np.flatnonzero(np.diff(own[telling]) > gap) + 1):
                is_run = in_run[rows].sum() >= RUN_LENGTHS[0]
                if not (is_run or is_extreme[rows].any()):
                    continue
                first, stop = own.searchsorted(own[rows[0]]), own.searchsorted(own[rows[-1]], "right")
                spans.append((slice(start + first, start + stop), "run" if is_run else "extreme", gap))
        return spans

    def _gap(self, rows: int) -> int:
        """In microseconds: a 24th of the partition, or three times the usual wait between rows."""
        return int(self._grouping.partition_length / timedelta(microseconds=1) * max(1 / 24, min(3 / rows, 1.5)))


def _at_least(count: int, expected: float | NDArray[np.float64]) -> NDArray[np.float64]:
    """The Poisson chance of `count` or more."""
    from scipy.special import pdtrc

    return np.asarray(pdtrc(count - 1, expected) if count else 1.0)


def _in_runs(flagged: Times, times: Times, rate: float, expected: float, echo: int) -> NDArray[np.bool_]:
    """A scan statistic: flagged rows that lie among too few others."""
    edges = np.zeros(len(flagged) + 1, int)
    before, through = times.searchsorted(flagged), times.searchsorted(flagged, "right")
    for events in RUN_LENGTHS:
        if (length := events * echo) > len(flagged):
            break
        among = through[length - 1 :] - before[: len(flagged) - length + 1]
        chance = max(expected, 1) * _at_least(events - 1, among * rate / echo)
        starts = np.flatnonzero(chance < FALSE_ALARM / len(RUN_LENGTHS))
        edges[starts] += 1
        edges[starts + length] -= 1
    return np.cumsum(edges[:-1]) > 0


def _episode(result: Result, number: int, rows: pa.Table, segment: str, evidence: str, gap: int) -> Episode:
    times, peak = times_of(rows), int(np.argmax(rows[col.SCORE].to_numpy()))
    return Episode(
        ordinal=result.ordinal,
        partition_key=result.partition_key,
        episode=number,
        segment=segment,
        started_at=moment(int(times.min())),
        ended_at=moment(int(times.max())),
        open_until=moment(int(times.max()) + gap),
        rows=len(rows),
        peak_score=rows[col.SCORE][peak].as_py(),
        peak_row_key=str(rows[col.KEY][peak].as_py()),
        evidence=evidence,
        reason=rows[col.REASON][peak].as_py(),
    )
