"""Models are made in batches, so that each partition is read once for all the models of a batch that use it."""

from collections.abc import Iterable, Iterator

from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.steps.partition_input import PartitionInput

# A batch's summaries or validation scores are held at once, so both its calendar reach and its rows are bounded.
BATCH_PARTITIONS = 32
BATCH_VALIDATION_ROWS = 30_000_000

Reading = tuple[int, str, bool]


def model_batches(plans: Iterable[ModelPlan]) -> Iterator[list[ModelPlan]]:
    batch: list[ModelPlan] = []
    for plan in sorted(plans, key=lambda plan: plan.window.anchor):
        rows = (len(batch) + 1) * sum(part.rows for part in plan.validate)
        if batch and (plan.window.anchor - batch[0].window.anchor >= BATCH_PARTITIONS or rows > BATCH_VALIDATION_ROWS):
            yield batch
            batch = []
        batch.append(plan)
    if batch:
        yield batch


def reading_of(part: PartitionInput) -> Reading:
    """Parts with the same reading give the same rows and labels."""
    return part.partition.ordinal, part.labels_digest, part.only_anomalies
