"""Tune: gather each validation partition's evidence, and choose epsilon from all of it."""

from collections.abc import Mapping, Sequence

from oddlot.detectors.base import Model
from oddlot.detectors.batch import Memory
from oddlot.detectors.epsilon import Evidence, Policy, Totals
from oddlot.detectors.errors import DetectorError
from oddlot.pipelines.steps.rows import Kinds, Part, as_batch, read_part
from oddlot.warehouse.store import Store


def gather_evidence(
    store: Store, memory: Memory, task: tuple[Part, Mapping[str, tuple[Model, Kinds, Totals]]]
) -> dict[str, Evidence]:
    """Read a partition once for all the models that are tuned on it."""
    part, models = task
    columns = [name for _, kinds, _ in models.values() for name in kinds]
    gathered: dict[str, Evidence] = {}
    for table, past in read_part(store, part, memory, columns):
        batches = {}
        for model_id, (model, kinds, totals) in models.items() if len(table) else ():
            shape = tuple(kinds.items())
            if shape not in batches:
                batches[shape] = as_batch(table, past, kinds)
            evidence = model.evidence(batches[shape], totals)
            gathered[model_id] = Evidence.merge([gathered[model_id], evidence]) if model_id in gathered else evidence
    return gathered


def tune(store: Store, policy: Policy, task: tuple[Model, Sequence[Evidence]]) -> tuple[Model, str] | DetectorError:
    model, evidence = task
    try:
        tuned = model.tune_on(Evidence.merge(evidence), policy)
    except DetectorError as error:
        return error
    return tuned, store.write_text("model", tuned.dump())
