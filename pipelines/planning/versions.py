"""Each partition's data version in each asset."""

from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.planning.view import MonitorView

ASSETS = ("raw", "model", "epsilon", "scores")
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
