"""The warehouse table behind each asset: its name, schema, row count and column lineage."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.orchestration.graph import asset_key
from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse import columns as col
from oddlot.warehouse.publishing.relations import SCORES

TABLES = {"raw": "raw", "model": "parameters", "epsilon": "models", "scores": "scores"}
COLUMNS = {
    "model": dict.fromkeys(["model_id", "feature", "segment", "transform"], "VARCHAR")
    | dict.fromkeys(["mean", "variance"], "DOUBLE"),
    "epsilon": dict.fromkeys(["model_id", "method"], "VARCHAR")
    | dict.fromkeys(["threshold", "precision", "recall", "f1"], "DOUBLE"),
    "scores": SCORES,
}
MEANINGS = {
    "row_key": "The row's `key`, or a hash of the row.",
    "score": "Higher is stranger.",
    "threshold": "A higher score is an anomaly. For `gaussian` this is −log epsilon.",
    "is_anomaly": "Null where the row could not be scored.",
    "note": "Why the row has no score, or was silenced.",
    "mean": "Of the transformed feature, over the training rows.",
    "method": "How the threshold was chosen.",
    "f1": "On the labelled validation rows.",
}


def declared_facts(monitor: Monitor, asset: str) -> dict[str, Any]:
    """What is known before any run."""
    schema = {"dagster/column_schema": _schema(COLUMNS[asset], MEANINGS)} if asset in COLUMNS else {}
    return {"dagster/table_name": f"{monitor.name}.{TABLES[asset]}"} | schema


def table_facts(view: MonitorView, asset: str) -> dict[str, Any]:
    if asset == "raw":
        return _raw(view)
    state = view.state
    facts: dict[str, Any] = {"dagster/column_lineage": _lineage(view, asset)}
    if asset == "scores":
        scored = (state.partitions[o].rows for o, result in state.results.items() if not result.problem)
        facts["dagster/row_count"] = sum(scored)
    elif asset == "epsilon":
        facts["dagster/row_count"] = len(state.models)
    return facts


def _raw(view: MonitorView) -> dict[str, Any]:
    filled = view.plan.filled
    newest = json.loads(filled[max(filled)].columns) if filled else []
    types = {name: type_ for name, _, type_ in newest if not name.startswith(col.PREFIX)}
    return {
        "dagster/row_count": sum(partition.rows for partition in filled.values()),
        "dagster/column_schema": _schema(types | {"partition_key": "string", "row_key": "string"}, {}),
    }


def _features(view: MonitorView) -> list[str]:
    """Those of the newest model, less any that it left out once it is tuned."""
    for ordinal in reversed(view.plan.within(None)):
        if isinstance(model := view.plan.model_for(ordinal), ModelPlan):
            stored = view.state.models.get(model.model_id)
            return list(json.loads(stored.columns) if stored else model.kinds)
    return []


def _lineage(view: MonitorView, asset: str) -> dg.TableColumnLineage:
    monitor = view.monitor

    def columns(parent: str, names: Sequence[str]) -> list[dg.TableColumnDep]:
        return [dg.TableColumnDep(asset_key(monitor, parent), name) for name in names]

    features, label = columns("raw", _features(view)), columns("raw", [monitor.label] if monitor.label else [])
    threshold = columns("epsilon", ["threshold"])
    by_asset = {
        "model": dict.fromkeys(["mean", "variance"], features + label),
        "epsilon": {"threshold": columns("model", ["mean", "variance"]) + features + label},
        "scores": {
            "row_key": columns("raw", ["row_key"]),
            "event_time": columns("raw", [monitor.time]),
            "score": features,
            "threshold": threshold,
            "is_anomaly": features + threshold,
        },
    }
    return dg.TableColumnLineage(by_asset[asset])


def _schema(columns: Mapping[str, str], meanings: Mapping[str, str]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(name, type_, meanings.get(name)) for name, type_ in columns.items()])
