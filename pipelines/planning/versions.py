"""Each partition's data version in each asset, and those that Dagster has not been told of yet."""

from dataclasses import replace

from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.view import MonitorView
from oddlot.warehouse.storage.ledger import Changes
from oddlot.warehouse.storage.records import Reported

ASSETS = ("raw", "validation", "model", "epsilon", "scores")
NO_DATA = "none"


def version(view: MonitorView, asset: str, ordinal: int) -> str | None:
    """None where the asset's partition is not up to date."""
    plan, state = view.plan, view.state
    if ordinal not in plan.filled or ordinal not in plan.span:
        return NO_DATA
    if asset == "raw":
        return plan.filled[ordinal].fingerprint
    validation = state.validations.get(ordinal)
    if validation is None or validation.inputs != plan.metrics.validation_inputs(ordinal):
        return None
    if asset == "validation":
        return validation.inputs
    model = plan.model_for(ordinal)
    if not isinstance(model, ModelPlan):
        return model.status
    result, inputs = state.results.get(ordinal), plan.score_inputs(ordinal, model)
    is_scored = result is not None and result.inputs == inputs
    if asset == "model":
        return model.fit_id if is_scored or model.fit_id in state.fits else None
    if asset == "epsilon":
        return model.model_id if is_scored or model.model_id in state.models else None
    return inputs if is_scored else None


def is_reported(view: MonitorView, asset: str, ordinal: int) -> bool:
    reported = view.state.reported.get(ordinal)
    return reported is not None and getattr(reported, asset) == version(view, asset, ordinal)


def reportable(view: MonitorView, scope: range | None) -> list[int]:
    """The watched partitions that have ever had rows."""
    return [o for o in sorted(view.state.partitions) if o in view.plan.span and (scope is None or o in scope)]


def outstanding(view: MonitorView, scope: range | None) -> list[int]:
    """The partitions with work to do, or with work done that Dagster does not know of."""
    due = {o for o in reportable(view, scope) if not all(is_reported(view, asset, o) for asset in ASSETS)}
    return sorted(due)


def as_reported(view: MonitorView, asset: str, versions: dict[int, str]) -> Changes:
    known = view.state.reported
    marks = (replace(known.get(ordinal) or Reported(ordinal), **{asset: each}) for ordinal, each in versions.items())  # type: ignore[arg-type]
    return Changes().put(*marks)
