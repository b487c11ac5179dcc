"""What a new reading of a source says of each row that is stored from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oddlot.pipelines.steps.ingest.rows import Mask, Rows, Times, found_in, has_key_in


@dataclass(frozen=True)
class Comparison:
    """Of one partition. The masks are over its stored rows."""

    times: Times
    new_times: Times
    # The reading has the row, with the same values in the columns that both have.
    unchanged: Mask
    # It has the row, or another with its key.
    present: Mask
    # It has at least as many rows of this very time as are stored.
    time_covered: Mask


def compare(stored: Rows, new: Rows | None, *, keyed: bool) -> Comparison:
    times = stored.times()
    if new is None:
        nothing = np.zeros(len(times), np.bool_)
        return Comparison(times, times[:0], nothing, nothing, nothing)
    shared, new_times = stored.names & new.names, new.times()
    unchanged = found_in(stored.hashes(shared), new.hashes(shared))
    present = has_key_in(stored, new) if keyed else unchanged
    return Comparison(times, new_times, unchanged, present, _counts(times, new_times) >= _counts(times, times))


def identical(times: Times) -> Comparison:
    everything = np.ones(len(times), np.bool_)
    return Comparison(times, times, everything, everything, everything)


def _counts(times: Times, among: Times) -> NDArray[np.intp]:
    ordered = np.sort(among)
    return np.searchsorted(ordered, times, "right") - np.searchsorted(ordered, times, "left")
