"""Judging one table against itself, with a fit that its outliers cannot pull towards them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from oddlot.detectors.core.arrays import Flags, Floats, Positions
from oddlot.detectors.core.base import Detector, Model
from oddlot.detectors.core.batch import Batch
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.features.roles import Unusable
from oddlot.detectors.features.trimming.refitting import fit_without_outliers, outlier_limit
from oddlot.detectors.kinds import build_detector
from oddlot.pipelines.scan.roles import guess_label, holds_times
from oddlot.warehouse.columns import with_floats
from oddlot.warehouse.errors import OddlotError
from oddlot.warehouse.misfits import describe_misfits

FEWEST_ROWS = 4
FITTED_ROWS = 50_000  # bounds the time to fit; every row is still scored
MIN_ROWS_FOR_NEIGHBOURS = 1000  # in a smaller table, the neighbours that `auto` consults are too sparse to trust
OVERALL_MARGIN = 1.4  # beside `auto`, the overall fit need only speak up for extreme rows


@dataclass(frozen=True)
class Scan:
    """Each row's score, the models that gave them, and the `limit` above which a row is odd."""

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
        return self.models[0].columns

    @property
    def left_out(self) -> Mapping[str, str]:
        return {**dict.fromkeys(self.times, Unusable.TIME.value), **self.models[0].left_out}

    def reasons(self, rows: Positions) -> list[str]:
        reasons = np.empty(len(rows), object)
        for place, model in enumerate(self.models):
            own = self.model_of_row[rows] == place
            reasons[own] = [each.reason for each in model.explain_batch(self.batch, rows[own])]
        return [
            "; ".join(filter(None, [self.misfits.get(row), own]))
            for row, own in zip(rows.tolist(), reasons, strict=True)
        ]


def scan_table(table: pa.Table, detector: str = "auto", features: Sequence[str] = (), label: str | None = None) -> Scan:
    """`detector` is a kind, or its settings in YAML. The label is only kept out of the features and reported."""
    if table.num_rows < FEWEST_ROWS:
        raise OddlotError(f"It takes {FEWEST_ROWS} rows to tell what is usual, and the table has {table.num_rows}.")
    if label is not None and label not in table.column_names:
        raise OddlotError(f"There is no label column {label!r}. The columns are {', '.join(table.column_names)}.")
    label = label or guess_label(table.drop_columns([name for name in features if name in table.column_names]))
    stored, table = table, with_floats(table)
    batch = as_batch(_flags_as_categories(table))
    times = [name for name in table.column_names if not features and holds_times(name, table[name])]
    ignore = [*times, *filter(None, [label])]
    chosen = _build(detector, features, ignore)
    if detector == "auto":
        scan = _scan_with_both(chosen, _build("mahalanobis", features, ignore), batch)
    else:
        scan = _scan_by_halves(chosen, batch) if chosen.memory else _scan_with(chosen, batch)
    return replace(scan, label=label, times=times, misfits=describe_misfits(stored, table, scan.features))


def _scan_with(detector: Detector, batch: Batch) -> Scan:
    model = fit_without_outliers(detector, batch.sample(FITTED_ROWS))
    scores = model.score_batch(batch)
    return Scan(batch, [model], np.zeros(len(batch), np.intp), scores, outlier_limit(model, scores))


def _scan_with_both(local: Detector, overall: Detector, batch: Batch) -> Scan:
    """Neighbours see a row between two groups, but vouch for each other in a clump, which the overall fit sees.

    Each row gets the higher of its two scores, as a multiple of that score's limit.
    """
    scans = [_scan_with(overall, batch)]
    if len(batch) >= MIN_ROWS_FOR_NEIGHBOURS:
        scans = [replace(scans[0], limit=OVERALL_MARGIN * scans[0].limit), _scan_with(local, batch)]
    ratios = np.array([scan.scores / scan.limit for scan in scans])
    return Scan(batch, [scan.models[0] for scan in scans], ratios.argmax(axis=0), ratios.max(axis=0), 1.0)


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


def _flags_as_categories(table: pa.Table) -> pa.Table:
    """As a number, the rarer value of a 0/1 column would lie many deviations out, however ordinary it is."""
    for place, values in enumerate(table.columns):
        if values.type in (pa.int64(), pa.float64()) and _is_flag(values):
            table = table.set_column(place, table.column_names[place], values.cast(pa.string()))
    return table


def _is_flag(values: pa.ChunkedArray) -> bool:
    ends = [end.as_py() for end in pc.min_max(values).values()]
    return ends == [0, 1] and pc.count_distinct(values).as_py() == 2
