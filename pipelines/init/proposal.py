"""Proposing a monitor's settings from a look at its source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.features.roles import choose_columns
from oddlot.pipelines.init.history import History, Partitioning, guess_partitioning
from oddlot.pipelines.scan.loading import Loaded, find_files, load_files
from oddlot.pipelines.scan.roles import guess_key, guess_label, guess_time
from oddlot.warehouse.columns import with_floats
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.sources import Database, ReadOptions, SourceFile
from oddlot.warehouse.sources.files.paths import date_in_path
from oddlot.warehouse.sources.parsing.date_order import shared_date_format

SAMPLED_FILES = 24
SAMPLED_ROWS = 8192
KEPT_ROWS = 2_000_000
TIME_FROM_NAME = "file_date"


@dataclass(frozen=True)
class Proposal:
    options: ReadOptions
    features: Sequence[str]
    left_out: Mapping[str, str]
    history: History
    partitioning: Partitioning
    sample: Loaded
    file_count: int


def propose(source: str | Database, given: ReadOptions, home: Path) -> Proposal:
    """Whatever `given` names stands; the rest is guessed from files spread over the source."""
    files = find_files(source, given, skip=home)
    some = [files[place] for place in np.unique(np.linspace(0, len(files) - 1, SAMPLED_FILES).round().astype(int))]
    options = _with_time(some, given)
    sample = load_files(some, options, KEPT_ROWS)
    rows = sample.rows.select([name for name in sample.rows.column_names if name in sample.shared_columns])
    if absent := [name for name in given.named if name not in sample.rows.column_names]:
        raise OddlotError(f"There is no column {absent[0]!r}. The columns are {', '.join(rows.column_names)}.")
    free = rows.drop_columns([name for name in options.named if name in rows.column_names])
    options = replace(options, key=given.key or guess_key(free), label=given.label or guess_label(free))
    sampled = as_batch(with_floats(sample.rows if given.columns else rows)).sample(SAMPLED_ROWS).table
    chosen = choose_columns(sampled, given.columns or None, options.named, time=options.time)
    features = [name for name in sampled.column_names if name in (*chosen.numeric, *chosen.categorical)]
    assert options.time is not None
    history = History.of(sample, options.time, len(files))
    return Proposal(options, features, chosen.left_out, history, guess_partitioning(history), sample, len(files))


def _with_time(files: Sequence[SourceFile], given: ReadOptions) -> ReadOptions:
    time = given.time
    if time is None:
        rows = with_floats(load_files(files, given, SAMPLED_ROWS).rows)
        dated_names = not files[0].database and len(files) > 1 and all(date_in_path(file.name) for file in files)
        time = guess_time(rows, dated_names) or (TIME_FROM_NAME if dated_names else None)
        if time is None:
            raise OddlotError(
                f"None of the columns ({', '.join(rows.column_names[:20])}) looks like a time. "
                "Name one with --time, or use `oddlot scan`, which needs none."
            )
    return replace(given, time=time, date_format=given.date_format or shared_date_format(files, time, given))
