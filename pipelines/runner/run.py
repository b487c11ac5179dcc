"""Running a monitor. The command line, Dagster and replays all come through here."""

from enum import IntEnum

from oddlot.pipelines.runner.results import IngestResult, ModelsResult, RunResult, ScoreResult
from oddlot.pipelines.runner.session import Session
from oddlot.pipelines.runner.stages.finish import finish
from oddlot.pipelines.runner.stages.fit import fit_models
from oddlot.pipelines.runner.stages.incidents import update_incidents
from oddlot.pipelines.runner.stages.repair import ingest_and_repair, with_repairs
from oddlot.pipelines.runner.stages.score import score_partitions
from oddlot.pipelines.runner.stages.tune import tune_models
from oddlot.pipelines.runner.stages.validate import validate_partitions
from oddlot.pipelines.runner.summary import log_run


class Stage(IntEnum):
    VALIDATE = 1
    FIT = 2
    TUNE = 3
    SCORE = 4


def run_monitor(
    session: Session,
    scope: range | None = None,
    *,
    last: Stage = Stage.SCORE,
    force: bool = False,
    ingested: IngestResult | None = None,
) -> RunResult:
    """Ingest, compute what is stale up to the stage `last`, then publish, alert and refresh the report.

    `scope` narrows it to those partitions and the history that they need. `force` redoes even what is current.
    A caller that has just read the source passes what that gave as `ingested`.
    """
    read = ingested or ingest_and_repair(session, scope, force=force)

    def compute_and_finish() -> RunResult:
        result = compute(session, scope, read, last=last, force=force)
        finish(session)
        return result

    result = with_repairs(session, compute_and_finish)
    log_run(session.view, result)
    return result


def compute(
    session: Session, scope: range | None, ingested: IngestResult, *, last: Stage = Stage.SCORE, force: bool = False
) -> RunResult:
    """The stages between ingest and publishing."""
    validated = validate_partitions(session, scope, force=force)
    fits, models, scores = ModelsResult(), ModelsResult(), ScoreResult()
    if last >= Stage.FIT:
        stale = session.view.plan.unscored(scope, force=force)
        fits = fit_models(session, stale.values(), force=force)
    if last >= Stage.TUNE:
        models = tune_models(session, stale.values(), force=force)
    if last < Stage.SCORE:
        return RunResult(ingested, validated, fits, models, scores)
    scores = score_partitions(session, stale, {**fits.failures, **models.failures})
    return RunResult(ingested, validated, fits, models, scores, update_incidents(session, redone=scores.scored))
