"""Tune: score each validation partition, and choose epsilon from all their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oddlot.detectors.core.base import Model
from oddlot.detectors.core.batch import Memory
from oddlot.detectors.errors import DetectorError
from oddlot.detectors.thresholds.epsilon import Policy
from oddlot.detectors.thresholds.validation_scores import Totals, ValidationScores
from oddlot.pipelines.steps.fit import stored_model
from oddlot.pipelines.steps.partition_input import Kinds, PartitionInput, as_batch, only, read_part
from oddlot.warehouse.storage.store import Store


@dataclass(frozen=True)
class Candidate:
    fit_file: str
    kinds: Kinds
    totals: Totals


def score_validation_rows(
    store: Store, memory: Memory, task: tuple[PartitionInput, Mapping[str, Candidate]]
) -> dict[str, ValidationScores]:
    """Read a partition once for all the models that are tuned on it."""
    part, candidates = task
    models = {model_id: stored_model(store, candidate.fit_file) for model_id, candidate in candidates.items()}
    gathered: dict[str, ValidationScores] = {}
    for table, past in read_part(store, part, memory, [name for model in models.values() for name in model.columns]):
        batches = {}
        for model_id, model in models.items():
            kinds = only(candidates[model_id].kinds, model.columns)
            if (shape := tuple(kinds.items())) not in batches:
                batches[shape] = as_batch(table, past, kinds)
            scores = model.validation_scores(batches[shape], candidates[model_id].totals)
            gathered[model_id] = (
                ValidationScores.merge([gathered[model_id], scores]) if model_id in gathered else scores
            )
    return gathered


def tune(
    store: Store, policy: Policy, task: tuple[str, Sequence[ValidationScores]]
) -> tuple[Model, str] | DetectorError:
    fit_file, scores = task
    try:
        tuned = stored_model(store, fit_file).tune_on(ValidationScores.merge(scores), policy)
    except DetectorError as error:
        return error
    return tuned, store.write_text("model", tuned.dump())
