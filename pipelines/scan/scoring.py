"""Judging one table against itself, with a fit that its outliers cannot pull towards them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import yaml

from oddlot.detectors.auto.contaminated import judge_itself, outlier_limit
from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.base import Detector, Model
from oddlot.detectors.core.batch import Batch
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.explanations.explanation import Explanation
from oddlot.detectors.features.roles import Unusable
from oddlot.detectors.kinds import build_detector
from oddlot.pipelines.scan.roles import guess_label, guess_time, holds_times
from oddlot.warehouse.columns import with_floats
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.misfits import describe_misfits

FEWEST_ROWS = 4


@dataclass(frozen=True)
class Scan:
    """Each row's score, the models that explain them, and the `limit` above which a row is odd."""

    batch: Batch
    models: Sequence[Model]
    model_of_row: Positions  # for each row, the place in `models` of the one that scored it
    scores: Floats
    limit: float
    label: str | None = None
    times: Sequence[str] = ()
    misfits: Mapping[int, str] = field(default_factory=dict)  # by row, what its features hold in place of a value

    @cached_property
    def odd(self) -> Flags:
        return self.scores > self.limit

    @property
    def features(self) -> Sequence[str]:
        return tuple(name for name in self.models[0].columns if name not in self.left_out)

    @cached_property
    def left_out(self) -> Mapping[str, str]:
        return {**dict.fromkeys(self.times, Unusable.TIME.value), **self.models[0].left_out}

    def explanations(self, rows: Positions) -> list[Explanation]:
        found: dict[int, Explanation] = {}
        for place, model in enumerate(self.models):
            for verdict, threshold in ((True, -math.inf), (False, math.inf)):
                own = rows[(self.model_of_row[rows] == place) & (self.odd[rows] == verdict)]
                found |= zip(own.tolist(), model.cut_at(threshold).explain_batch(self.batch, own), strict=True)
        return [found[row] for row in rows.tolist()]

    def reasons(self, rows: Positions) -> list[str]:
        found = zip(rows.tolist(), self.explanations(rows), strict=True)
        return ["; ".join(filter(None, [self.misfits.get(row), each.reason])) for row, each in found]


def scan_table(table: pa.Table, detector: str = "auto", features: Sequence[str] = (), label: str | None = None) -> Scan:
    """`detector` is a kind, or its settings in YAML. The label is only kept out of the features and reported."""
    if table.num_rows < FEWEST_ROWS:
        raise OddlotError(f"It takes {FEWEST_ROWS} rows to tell what is usual, and the table has {table.num_rows}.")
    if label is not None and label not in table.column_names:
        raise OddlotError(f"There is no label column {label!r}. The columns are {', '.join(table.column_names)}.")
    label = label or guess_label(table.drop_columns([name for name in features if name in table.column_names]))
    stored, table = table, with_floats(table)
    batch = as_batch(table)
    times = [name for name in table.column_names if not features and holds_times(name, table[name])]
    chosen = _build(detector, features, [*times, *filter(None, [label])])
    if chosen.adapts:
        chosen = replace(chosen, time=guess_time(table.select(times), dated_names=False))
    scan = _scan_by_halves(chosen, batch) if chosen.memory else _scan_with(chosen, batch)
    return replace(scan, label=label, times=times, misfits=describe_misfits(stored, table, scan.features))


def _scan_with(detector: Detector, batch: Batch) -> Scan:
    found = judge_itself(detector, batch)
    return Scan(batch, [found.model], np.zeros(len(batch), np.intp), found.scores, found.limit)


def _scan_by_halves(detector: Detector, batch: Batch) -> Scan:
    """A run of rows would match itself, so each half of the table is judged by a fit on the other."""
    model_of_row = np.arange(len(batch)) * 2 // len(batch)
    models = [detector.fit(batch.table.filter(model_of_row != half)) for half in (0, 1)]
    scores = np.choose(model_of_row, [model.score_batch(batch) for model in models])
    return Scan(batch, models, model_of_row, scores, outlier_limit(models[0], scores))


def _build(text: str, features: Sequence[str], ignore: Sequence[str]) -> Detector:
    try:
        options = yaml.safe_load(text) if text.startswith("{") else {"kind": text}
        kind = str(options.pop("kind"))
    except (yaml.YAMLError, KeyError):
        raise OddlotError("--detector takes a kind such as knn, or settings such as '{kind: knn, k: 10}'.") from None
    return build_detector(kind, options, features=features or None, ignore=ignore)
