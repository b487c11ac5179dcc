"""Which earlier partitions a partition's model is fitted and tuned on."""

from collections.abc import Sequence
from dataclasses import dataclass

from oddlot.pipelines.config.monitor import Windows


@dataclass(frozen=True)
class Window:
    """`floor` is the first partition that may be learned from; `anchor` is the first that the model scores."""

    floor: int
    anchor: int
    train: range
    validate: range


def floor_of(ordinal: int, first: int, shifts: Sequence[int]) -> int:
    """An accepted shift starts history afresh."""
    return max([first, *(shift for shift in shifts if shift <= ordinal)])


def window_of(ordinal: int, first: int, shifts: Sequence[int], sizes: Windows) -> Window | None:
    """None while the monitor is warming up."""
    floor, length = floor_of(ordinal, first, shifts), sizes.train + sizes.validate
    if ordinal >= floor + length:
        anchor = max(ordinal - ordinal % sizes.retrain_every, floor + length)
        split = anchor - sizes.validate
        return Window(floor, anchor, range(anchor - length, split), range(split, anchor))
    if ordinal < first + length or ordinal == floor:
        return None
    # After a shift, what history there is serves at once, in the usual proportions.
    split = ordinal - (ordinal - floor) * sizes.validate // length
    return Window(floor, ordinal, range(floor, split), range(split, ordinal))
