"""Findings of kind `rows`: flagged rows beyond chance and beyond the table's routine, and what they share."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.explanations.shared_values import shared_values
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.steps.fit import stored_model
from oddlot.pipelines.steps.incidents.episodes import Chance, Flagged, Positions, Rows, find_episodes
from oddlot.pipelines.steps.incidents.routine import Routine
from oddlot.pipelines.steps.ingest.partitioner import times_of
from oddlot.warehouse import columns as col
from oddlot.warehouse.storage.hashing import Hashes, hash_rows
from oddlot.warehouse.storage.ledger import moment
from oddlot.warehouse.storage.records import Partition, Result, StoredFinding
from oddlot.warehouse.storage.store import Store

# The chance of a false incident that each test may add to a day, or to a longer partition.
FALSE_ALARM = 1e-3
# The chance rate is itself an estimate.
RATE_MARGIN = 2
# Rows of which none is extreme matter only if there are this many, or this share of a small partition, and this many
# times as many as a busy partition has. Without it, such rows opened an incident on 1.2% of three real tables' days.
LEAST_MARGINAL_ROWS, MARGINAL_SHARE, BUSY_MARGIN = 10, 0.25, 3
# Rows of one time, such as an order's lines, are one event. A run must be as long as this many usual events.
LEAST_RUN_EVENTS = 3
# A column is named if at least this share of the rows are odd in it.
NAMED_SHARE = 0.25
# The least shares of the partition's rows for each severity. An extreme row is at least `medium`.
HIGH_SHARE, MEDIUM_SHARE = 0.05, 0.005
# What rows share is sought among at most this many of them.
MOST_COMPARED = 1024


@dataclass(frozen=True)
class RowContext:
    store: Store
    monitor: Monitor
    partition: Partition
    result: Result
    model_file: str
    routine: Routine
    blank: StoredFinding

    @cached_property
    def sample(self) -> pa.Table:
        return self.store.read(self.partition.sample_file or "")


def row_findings(context: RowContext, flagged: pa.Table) -> Iterator[tuple[StoredFinding, Positions]]:
    """Each with its positions in `flagged`, which holds rows that have an odd value and belong to no finding yet."""
    monitor, partition, routine = context.monitor, context.partition, context.routine
    model = stored_model(context.store, context.model_file)
    if model.tuning is None:
        return
    length = monitor.calendar.length
    chance = Chance(
        rate=RATE_MARGIN * max(model.tuning.chance_rate, 1 / (model.tuning.rows + 1), routine.rate),
        # Overlapping windows flag several rows for one odd value.
        cluster=max(monitor.detector.memory.echo, int(routine.cluster)),
        false_alarm=FALSE_ALARM * min(length / timedelta(days=1), 1),
    )
    scores = flagged[col.SCORE].to_numpy()
    extreme = (partition.rows * model.chance(scores) < chance.false_alarm) & (
        scores - (context.result.median_score or 0) > routine.peak_height
    )
    every = context.store.read(partition.file or "", [col.TIME, *monitor.group_columns])
    times = times_of(every)
    episodes = find_episodes(
        Flagged(times_of(flagged), _groups(monitor, flagged), _oddities(context, flagged), extreme),
        Rows(times, _groups(monitor, every)),
        chance,
        length // timedelta(microseconds=1),
    )
    enough = max(
        min(LEAST_MARGINAL_ROWS, partition.rows * MARGINAL_SHARE), BUSY_MARGIN * routine.busy_rate * partition.rows
    )
    shortest_run = LEAST_RUN_EVENTS * len(times) / len(np.unique(times)) if episodes else 0
    for episode in episodes:
        is_extreme = bool(extreme[episode.rows].any())
        least = max(enough, shortest_run) if episode.evidence == "run" else enough
        if is_extreme or len(episode.rows) >= least * monitor.tolerance:
            yield _describe(context, flagged.take(episode.rows), episode.evidence, is_extreme=is_extreme), episode.rows


def _oddities(context: RowContext, flagged: pa.Table) -> list[list[tuple[str, bool]]]:
    """Each row's odd columns, with whether its value is above the partition's median."""
    kinds, is_high = col.kinds_in(context.partition.columns), {}
    for name in pc.unique(pc.list_flatten(flagged[col.ODD_COLUMNS])).to_pylist():
        if kinds.get(name) == col.NUMBER and not context.monitor.detector.memory:
            values, usual = (table[name].cast(pa.float64(), safe=False) for table in (flagged, context.sample))
            is_high[name] = pc.greater(values, pc.quantile(usual)[0]).fill_null(True).to_pylist()
    return [
        [(name, is_high[name][row] if name in is_high else True) for name in names]
        for row, names in enumerate(flagged[col.ODD_COLUMNS].to_pylist())
    ]


def _groups(monitor: Monitor, rows: pa.Table) -> Hashes:
    return hash_rows(rows.select(monitor.group_columns))


def _describe(context: RowContext, rows: pa.Table, evidence: str, *, is_extreme: bool) -> StoredFinding:
    counts = Counter(pc.list_flatten(rows[col.ODD_COLUMNS]).to_pylist())
    leading = Counter(pc.list_element(rows[col.ODD_COLUMNS], 0).to_pylist())
    ranked = sorted(counts, key=lambda name: (-leading[name], -counts[name], name))
    columns = [ranked[0], *(name for name in ranked[1:] if counts[name] >= NAMED_SHARE * len(rows))]
    groups, shared = set(rows[col.SEGMENT].to_pylist()), _shared(context, rows, columns)
    segments = [*(groups if len(groups) == 1 else ()), *(f"{c.column}={c.value}" for c in shared if c.operator == "=")]
    reason = rows[col.REASON][int(np.argmax(rows[col.SCORE].to_numpy()))].as_py()
    if len(rows) > 1:
        where = f", where {' and '.join(map(str, shared))}" if shared else ""
        reason += f"; this is the strangest of {len(rows):,} such rows{where}"
    share, times = len(rows) / context.partition.rows, times_of(rows)
    return replace(
        context.blank,
        kind="rows",
        column_names=columns,
        segment=next(filter(None, segments), None),
        severity="high" if share >= HIGH_SHARE else "medium" if share >= MEDIUM_SHARE or is_extreme else "low",
        reason=reason,
        row_count=len(rows),
        started_at=moment(int(times.min())),
        ended_at=moment(int(times.max())),
        evidence=evidence,
    )


def _shared(context: RowContext, rows: pa.Table, odd_columns: list[str]) -> tuple[Condition, ...]:
    """What the rows have in common, in any other column, beside the partition's sample."""
    if len(rows) < 2:
        return ()
    monitor, odd = context.monitor, rows.slice(0, MOST_COMPARED)
    sample = context.sample
    # The sample has no keys, so the odd rows in it are told by their values.
    names = col.user_columns(sample.column_names)
    others = sample.select(names).filter(~np.isin(hash_rows(sample.select(names)), hash_rows(rows.select(names))))
    both = col.stack([odd.select(names), others])
    ignored = {*odd_columns, *monitor.bookkeeping_columns}
    return shared_values(both, np.arange(len(both)) < len(odd), ignored=ignored, thresholds=False)
