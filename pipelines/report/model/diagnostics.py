"""Can I trust the model? The newest one's fit and tuning, and where it came from."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlot.detectors.core.batch import ANOMALOUS
from oddlot.pipelines.report.charts import Chart
from oddlot.pipelines.report.context import ReportContext
from oddlot.pipelines.report.model.drift import drift_chart
from oddlot.pipelines.report.model.fits import CategoryShares, NumericFit, category_shares, numeric_fit
from oddlot.pipelines.report.model.left_out import left_out_of_training
from oddlot.pipelines.report.model.threshold_curve import ThresholdCurve, threshold_curve
from oddlot.pipelines.steps.fit import stored_model, training_sample
from oddlot.warehouse import columns as col

SHOWN_FEATURES = 16
DRIFT_MODELS = 60


@dataclass(frozen=True)
class ModelDiagnostics:
    """All that takes the model's file or its training rows."""

    threshold_curve: ThresholdCurve | None
    numeric: list[NumericFit]
    categories: list[CategoryShares]
    features: int
    sampled: int


@dataclass(frozen=True)
class ModelSection:
    """`diagnostics` is a ModelDiagnostics as read back from JSON. `models` are newest first."""

    models: pa.Table
    lineage: pa.Table
    left_out: dict[str, str]
    left_out_rows: list[str]
    diagnostics: Any
    drift: dict[str, Chart | None]


def model_section(context: ReportContext) -> ModelSection | None:
    models = context.models
    if not len(models):
        return None
    model_id = models["model_id"][0].as_py()
    lineage, parameters = context.queries.lineage(model_id), context.queries.parameters(DRIFT_MODELS)
    own = parameters.filter(pc.field("model_id") == model_id)
    diagnostics = json.loads(
        context.cache.get(model_id) or context.cache.put(model_id, _diagnose(context, models, lineage, own))
    )
    drift = {fit["feature"]: drift_chart(parameters, fit["feature"]) for fit in diagnostics["numeric"]}
    columns = json.loads(models["left_out"][0].as_py())
    return ModelSection(models, lineage, columns, left_out_of_training(context, lineage), diagnostics, drift)


def _diagnose(context: ReportContext, models: pa.Table, lineage: pa.Table, parameters: pa.Table) -> ModelDiagnostics:
    view, model = context.view, models.slice(0, 1).to_pylist()[0]
    kinds = json.loads(model["columns"])
    keys = lineage.filter(pc.field("role") == "train")["partition_key"].to_pylist()
    parts = [view.plan.part(context.ordinals[key]) for key in keys if key in context.ordinals]
    if not parts:
        return ModelDiagnostics(None, [], [], 0, 0)
    batch = training_sample(view.store, parts, kinds)
    sample = batch.table.filter(batch.labels != ANOMALOUS)
    numeric = [
        numeric_fit(row["feature"], values, row["transform"], row["mean"], row["variance"])
        for row in parameters.to_pylist()
        if row["feature"] in kinds and len(values := _finite(sample[row["feature"]]))
    ]
    numeric.sort(key=lambda fit: fit.hint is None)
    texts = [name for name, kind in kinds.items() if kind != col.NUMBER and name not in context.monitor.group_columns]
    categories = [category_shares(name, sample[name].cast(pa.string())) for name in texts[:SHOWN_FEATURES]]
    tuning, rows = stored_model(view.store, model["file"]).tuning, float(np.mean([part.rows for part in parts]))
    swept = threshold_curve(tuning, rows, context.monitor.partition) if tuning else None
    return ModelDiagnostics(swept, numeric[:SHOWN_FEATURES], categories, len(numeric) + len(texts), len(sample))


def _finite(column: pa.ChunkedArray) -> np.ndarray:
    values = np.asarray(column.cast(pa.float64(), safe=False))
    return np.asarray(values[np.abs(values) < 1e150])
