"""Can I trust the model? The newest one's fit and tuning, and where it came from."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.core.batch import ANOMALOUS
from oddlot.pipelines.report.charts import Chart
from oddlot.pipelines.report.context import Subject
from oddlot.pipelines.report.drift import drift_chart
from oddlot.pipelines.report.fits import CategoryShares, NumericFit, category_shares, numeric_fit
from oddlot.pipelines.report.threshold_curve import Cuts, cuts
from oddlot.pipelines.steps.fit import stored_model, training_sample
from oddlot.warehouse import columns as col

SHOWN_FEATURES = 16
SHOWN_MODELS = 12
DRIFT_MODELS = 60


@dataclass(frozen=True)
class Portrait:
    """All that takes the model's file or its training rows."""

    cuts: Cuts | None
    numeric: list[NumericFit]
    categories: list[CategoryShares]
    features: int
    sampled: int


@dataclass(frozen=True)
class Trust:
    """`portrait` is a Portrait as read back from JSON. `models` are newest first."""

    models: pa.Table
    lineage: pa.Table
    left_out: dict[str, str]
    portrait: Any
    drift: dict[str, Chart | None]


def trust(subject: Subject) -> Trust | None:
    models = subject.queries.models(SHOWN_MODELS)
    if not len(models):
        return None
    model_id = models["model_id"][0].as_py()
    lineage, parameters = subject.queries.lineage(model_id), subject.queries.parameters(DRIFT_MODELS)
    own = parameters.filter(pc.field("model_id") == model_id)
    portrait = json.loads(
        subject.memo.get(model_id) or subject.memo.put(model_id, _paint(subject, models, lineage, own))
    )
    drift = {fit["feature"]: drift_chart(parameters, fit["feature"]) for fit in portrait["numeric"]}
    return Trust(models, lineage, json.loads(models["left_out"][0].as_py()), portrait, drift)


def _paint(subject: Subject, models: pa.Table, lineage: pa.Table, parameters: pa.Table) -> Portrait:
    build, model = subject.build, models.slice(0, 1).to_pylist()[0]
    kinds = json.loads(model["columns"])
    keys = lineage.filter(pc.field("role") == "train")["partition_key"].to_pylist()
    parts = [build.plan.part(subject.ordinals[key]) for key in keys if key in subject.ordinals]
    if not parts:
        return Portrait(None, [], [], 0, 0)
    batch = training_sample(build.store, parts, kinds)
    sample = batch.table.filter(batch.labels != ANOMALOUS)
    numeric = [
        numeric_fit(row["feature"], values, row["transform"], row["mean"], row["variance"])
        for row in parameters.to_pylist()
        if row["feature"] in kinds and len(values := _finite(sample[row["feature"]]))
    ]
    numeric.sort(key=lambda fit: fit.hint is None)
    texts = [name for name, kind in kinds.items() if kind != col.NUMBER and name not in subject.groups]
    categories = [category_shares(name, sample[name].cast(pa.string())) for name in texts[:SHOWN_FEATURES]]
    tuning, rows = stored_model(build.store, model["file"]).tuning, float(np.mean([part.rows for part in parts]))
    swept = cuts(tuning, rows, subject.monitor.partition) if tuning else None
    return Portrait(swept, numeric[:SHOWN_FEATURES], categories, len(numeric) + len(texts), len(sample))


def _finite(column: pa.ChunkedArray) -> np.ndarray:
    values = np.asarray(column.cast(pa.float64(), safe=False))
    return np.asarray(values[np.abs(values) < 1e150])
