"""What Dagster's UI shows beside each partition of each asset. Numbers are plotted over time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import exp, isfinite
from typing import Any

import dagster as dg

from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.view import MonitorView
from oddlot.pipelines.runner.workers import Workers
from oddlot.pipelines.steps.partition_input import PartitionInput
from oddlot.pipelines.steps.score.top import top_anomalies
from oddlot.warehouse.storage.records import Partition, Result

Facts = dict[str, Any]

NAMED_SOURCES = 10


def partition_facts(
    view: MonitorView, workers: Workers, failures: Mapping[str, str], asset: str, ordinals: Sequence[int]
) -> Iterator[tuple[int, Facts]]:
    previews = _previews(view, workers, ordinals) if asset == "scores" else {}
    for ordinal in ordinals:
        yield ordinal, _facts(view, failures, asset, ordinal) | previews.get(ordinal, {})


def _facts(view: MonitorView, failures: Mapping[str, str], asset: str, ordinal: int) -> Facts:
    partition = view.plan.filled.get(ordinal)
    if partition is None or ordinal not in view.plan.span:
        return {"status": "no rows"} | ({"dagster/partition_row_count": 0} if asset in ("raw", "scores") else {})
    if asset == "raw":
        return _raw(partition)
    model = view.plan.model_for(ordinal)
    if not isinstance(model, ModelPlan):
        return {"status": model.status, "detail": model.detail}
    if asset == "scores":
        return _scores(partition, view.state.results[ordinal])
    if failure := failures.get(model.fit_id) or failures.get(model.model_id):
        return {"status": "blocked", "detail": failure}
    return _fit(view, model) if asset == "model" else _epsilon(view, model)


def _raw(partition: Partition) -> Facts:
    return {
        "dagster/partition_row_count": partition.rows,
        "duplicate keys": partition.rejected,
        "source files": ", ".join(partition.sources[:NAMED_SOURCES]),
    }


def _window(parts: Sequence[PartitionInput]) -> str:
    return f"{len(parts)} from {parts[0].partition.partition_key} to {parts[-1].partition.partition_key}"


def _fit(view: MonitorView, model: ModelPlan) -> Facts:
    facts: Facts = {"training partitions": _window(model.train)}
    if fit := view.state.fits.get(model.fit_id):
        facts["training rows"] = fit.train_rows
    return facts


def _epsilon(view: MonitorView, model: ModelPlan) -> Facts:
    facts: Facts = {"model id": model.model_id, "validation partitions": _window(model.validate)}
    if stored := view.state.models.get(model.model_id):
        # Only the Gaussian's threshold is the logarithm of a density.
        epsilon = exp(min(-stored.threshold, 700)) if stored.detector == "gaussian" else None
        numbers = {"threshold": stored.threshold, "epsilon": epsilon, "F1": stored.f1}
        numbers |= {"precision": stored.precision, "recall": stored.recall}
        facts |= {name: float(value) for name, value in numbers.items() if value is not None and isfinite(value)}
        facts |= {"method": stored.method, "validation rows": stored.validation_rows}
    return facts


def _scores(partition: Partition, result: Result) -> Facts:
    if result.problem:
        return {"status": "blocked", "detail": result.problem}
    return {
        "status": "scored",
        "dagster/partition_row_count": partition.rows,
        "anomalies": result.flagged,
        "model id": result.model_id,
    }


def _previews(view: MonitorView, workers: Workers, ordinals: Sequence[int]) -> dict[int, Facts]:
    results = (view.state.results.get(ordinal) for ordinal in ordinals)
    files = {each.ordinal: each.anomalies_file for each in results if each and each.flagged and each.anomalies_file}
    tops = workers.map(partial(top_anomalies, view.store), files.values())
    return {ordinal: {"top anomalies": _markdown(top)} for ordinal, top in zip(files, tops, strict=True)}


def _markdown(top: Sequence[tuple[str, float, str]]) -> dg.MarkdownMetadataValue:
    lines = (f"| {_code(key)} | {score:.4g} | {_code(reason)} |" for key, score, reason in top)
    return dg.MetadataValue.md("\n".join(["| row | score | reason |", "|---|---|---|", *lines]))


def _code(value: object) -> str:
    """In a code span, users' text is never a link, an image or markup."""
    return "`" + re.sub(r"[`|\\\s]+", " ", str(value)) + "`"
