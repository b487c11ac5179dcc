"""What Dagster's UI shows beside each partition of each asset."""

import json
import re
from math import exp, isfinite
from typing import Any

import dagster as dg

from oddlot.pipelines.building.context import Build
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.warehouse import columns as col
from oddlot.warehouse.records import Partition, Result
from oddlot.warehouse.relations import SCORES

Facts = dict[str, Any]

NAMED_SOURCES = 10
PREVIEWED = 5


def partition_facts(build: Build, asset: str, ordinal: int, *, is_latest: bool) -> Facts:
    """The UI takes an asset's schema and column lineage from its latest event, so only that one carries them."""
    partition = build.plan.filled.get(ordinal)
    if partition is None or ordinal not in build.plan.span:
        return {"status": "no rows", "dagster/partition_row_count": 0}
    if asset == "raw":
        return _raw(partition, is_latest)
    model = build.plan.model_for(ordinal)
    if not isinstance(model, ModelPlan):
        return {"status": model.status, "detail": model.detail}
    if asset == "scores":
        return _scores(build, partition, build.state.results[ordinal], is_latest)
    return _fit(build, model, is_latest) if asset == "model" else _epsilon(build, model)


def schema_of(columns: dict[str, str]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(name, type_) for name, type_ in columns.items()])


def _raw(partition: Partition, is_latest: bool) -> Facts:
    facts: Facts = {
        "dagster/partition_row_count": partition.rows,
        "duplicate keys": partition.rejected,
        "source files": ", ".join(partition.sources[:NAMED_SOURCES]),
    }
    if is_latest:
        types = {name: type_ for name, _, type_ in json.loads(partition.columns) if not name.startswith(col.PREFIX)}
        facts["dagster/column_schema"] = schema_of(types | {"partition_key": "string", "row_key": "string"})
    return facts


def _window(model: ModelPlan, role: str) -> str:
    parts = getattr(model, role)
    return f"{len(parts)} from {parts[0].partition.partition_key} to {parts[-1].partition.partition_key}"


def _fit(build: Build, model: ModelPlan, is_latest: bool) -> Facts:
    facts: Facts = {"training partitions": _window(model, "train")}
    if fit := build.state.fits.get(model.fit_id):
        facts["training rows"] = fit.train_rows
    if is_latest:
        facts["dagster/column_lineage"] = _lineage(build, dict.fromkeys(["mean", "variance"], (*model.kinds,)))
    return facts


def _epsilon(build: Build, model: ModelPlan) -> Facts:
    facts: Facts = {"model id": model.model_id, "validation partitions": _window(model, "validate")}
    if stored := build.state.models.get(model.model_id):
        epsilon = exp(min(-stored.threshold, 700)) if stored.detector == "gaussian" else None
        numbers = {"threshold": stored.threshold, "epsilon": epsilon, "F1": stored.f1}
        numbers |= {"precision": stored.precision, "recall": stored.recall}
        facts |= {name: float(value) for name, value in numbers.items() if value is not None and isfinite(value)}
        facts |= {"method": stored.method, "validation rows": stored.validation_rows}
    return facts


def _scores(build: Build, partition: Partition, result: Result, is_latest: bool) -> Facts:
    if result.problem:
        return {"status": "blocked", "detail": result.problem}
    facts: Facts = {
        "status": "scored",
        "dagster/partition_row_count": partition.rows,
        "anomalies": result.flagged,
        "model id": result.model_id,
    }
    if result.flagged:
        facts["top anomalies"] = dg.MetadataValue.md(_preview(build, result))
    if is_latest:
        monitor, features = build.monitor, (*json.loads(build.state.models[result.model_id].columns),)
        sources = {"score": features, "is_anomaly": features, "event_time": (monitor.time,), "row_key": ("row_key",)}
        facts |= {"dagster/column_lineage": _lineage(build, sources), "dagster/column_schema": schema_of(SCORES)}
    return facts


def _lineage(build: Build, sources: dict[str, tuple[str, ...]]) -> dg.TableColumnLineage:
    raw = dg.AssetKey([build.monitor.name, "raw"])
    return dg.TableColumnLineage(
        {name: [dg.TableColumnDep(raw, each) for each in used] for name, used in sources.items()}
    )


def _preview(build: Build, result: Result) -> str:
    rows = build.store.read(result.anomalies_file or "", [col.KEY, col.SCORE, col.REASON])
    top = rows.sort_by([(col.SCORE, "descending")]).slice(0, PREVIEWED).to_pylist()
    lines = (f"| {_code(row[col.KEY])} | {row[col.SCORE]:.4g} | {_code(row[col.REASON])} |" for row in top)
    return "\n".join(["| row | score | reason |", "|---|---|---|", *lines])


def _code(value: object) -> str:
    """In a code span, users' text is never a link, an image or markup."""
    return "`" + re.sub(r"[`|\\\s]+", " ", str(value)) + "`"
