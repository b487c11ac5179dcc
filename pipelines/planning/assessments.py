"""What each partition's findings should rest on: its validation, its scores, and the scores before it."""

from oddlot.pipelines.planning.plan import Plan
from oddlot.pipelines.planning.rolling_digest import RollingDigest
from oddlot.pipelines.steps import algorithms
from oddlot.pipelines.steps.incidents.routine import PastScores
from oddlot.warehouse.digest import digest

# What is routine is learned from twice the training window, and from at least this many partitions.
SHORTEST_ROUTINE = 28


def assessment_inputs(plan: Plan) -> dict[int, str]:
    """For each partition whose validation and scores are up to date. The others cannot be assessed yet."""
    results, inputs = plan.state.results, {}
    waiting = {*plan.unvalidated(None), *plan.unscored(None)}
    earlier = RollingDigest({o: results[o].inputs for o in plan.learnable(plan.span) if o in results})
    rules = digest(plan.monitor.muted_places, plan.monitor.score_digest)
    for ordinal in plan.judged(None):
        if ordinal not in waiting:
            scores = f"{results[ordinal].inputs} {earlier.over(_window(plan, ordinal))}" if ordinal in results else ""
            inputs[ordinal] = f"{plan.metrics.validation_inputs(ordinal)} {scores} {rules}/{algorithms.INCIDENTS}"
    return inputs


def assessed(plan: Plan) -> list[int]:
    """The partitions whose findings are up to date."""
    stored = plan.state.assessments
    return [o for o, inputs in assessment_inputs(plan).items() if o in stored and stored[o].inputs == inputs]


def past_scores(plan: Plan, ordinal: int) -> list[PastScores]:
    results = (plan.state.results.get(earlier) for earlier in plan.learnable(_window(plan, ordinal)))
    return [
        PastScores(plan.filled[each.ordinal].rows, each.odd_rows, each.alike_rows, each.peak_score - each.median_score)
        for each in results
        if each and each.peak_score is not None and each.median_score is not None
    ]


def _window(plan: Plan, ordinal: int) -> range:
    return plan.metrics.before(ordinal, max(2 * plan.monitor.windows.train, SHORTEST_ROUTINE))
