"""Models are made in waves, so that each partition is read once for all the models of a wave that use it."""

from collections.abc import Iterable, Iterator

from oddlot.pipelines.planning.plan import ModelPlan
from oddlot.pipelines.steps.rows import Part

# A wave's summaries or evidence are held at once, so both its calendar reach and its rows are bounded.
WAVE_PARTITIONS = 32
WAVE_VALIDATION_ROWS = 30_000_000

Reading = tuple[int, str, bool]


def waves(plans: Iterable[ModelPlan]) -> Iterator[list[ModelPlan]]:
    wave: list[ModelPlan] = []
    for plan in sorted(plans, key=lambda plan: plan.window.anchor):
        rows = (len(wave) + 1) * sum(part.rows for part in plan.validate)
        if wave and (plan.window.anchor - wave[0].window.anchor >= WAVE_PARTITIONS or rows > WAVE_VALIDATION_ROWS):
            yield wave
            wave = []
        wave.append(plan)
    if wave:
        yield wave


def reading_of(part: Part) -> Reading:
    """Parts with the same reading give the same rows and labels."""
    return part.partition.ordinal, part.labels_digest, part.only_anomalies
