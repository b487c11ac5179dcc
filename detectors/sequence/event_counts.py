"""Odd counts of events: too many among an entity's latest, or too many or too few in a whole sequence."""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.core.arrays import Floats, Positions, Ranks
from oddlot.detectors.core.serialisation import Stored
from oddlot.detectors.sequence.events import Events, combine
from oddlot.detectors.stats.neighbours import nearest
from oddlot.detectors.stats.tally import Tally

WEIGHT = 10.0  # puts half as many again on a par with an ordering that was never seen
LEEWAY = 2  # repeats beyond the usual that score nothing, as small counts vary
USUAL_SHARE = 0.98  # under 1, so that a burst in training does not become usual
MAX_KINDS = 256  # bounds the width of the count vectors
BLOCK_ROWS = 8192


def count_keys(events: Ranks, counts: Positions) -> Ranks:
    return combine(events, counts.astype(np.uint64))


def usual_repeats(repeats: Tally, events: Ranks, span: int) -> Positions:
    """For each event, the number of repeats that it nearly always kept to in training."""
    usual = np.empty(len(events), np.intp)
    for start in range(0, len(events), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        seen = repeats[count_keys(events[block, None], np.arange(span + 1))].cumsum(axis=1)
        usual[block] = np.argmax(seen >= USUAL_SHARE * seen[:, -1:], axis=1)
    return usual


def excess_scores(repeats: Positions, usual: Positions) -> Floats:
    return WEIGHT * np.log(np.maximum(repeats / (usual + LEEWAY), 1))


@dataclass(frozen=True)
class Bags(Stored, tag="sequence.bags"):
    """The distinct event counts of training sequences: a column for each of `kinds`, and one for all others."""

    kinds: Tally
    names: tuple[str, ...]
    counts: Floats

    @staticmethod
    def learn(events: Events) -> "Bags":
        kinds = Tally.of(events.keys[~events.is_end]).commonest(MAX_KINDS)
        names = dict(zip(events.hashes.tolist(), events.names, strict=True))
        counts = np.unique(_count(kinds, events, slice(0, len(events.places))), axis=0)
        return Bags(kinds, (*(names[key] for key in kinds.keys.tolist()), "other events"), counts)

    def match(self, events: Events, rows: slice) -> tuple[Floats, Floats, Floats]:
        """The scores of these sequences, their counts, and those of the training sequences most like them."""
        counts = _count(self.kinds, events, rows)
        distances, closest = nearest(np.log1p(counts), np.log1p(self.counts), 1)
        # Rounded, because the order of the columns, and so of the sum, follows the events' names.
        return WEIGHT * distances[:, 0].round(9), counts, self.counts[closest[:, 0]]

    def scores(self, events: Events) -> Floats:
        starts = range(0, len(events.places), BLOCK_ROWS)
        return np.concatenate([[], *(self.match(events, slice(start, start + BLOCK_ROWS))[0] for start in starts)])


def _count(kinds: Tally, events: Events, rows: slice) -> Floats:
    ends = events.places[rows]
    lengths, width = events.depth[ends] + 1, len(kinds.keys) + 2
    slots = np.where(kinds[events.hashes] > 0, np.searchsorted(kinds.keys, events.hashes), width - 2)
    slots[-1] = width - 1  # the end of a sequence is no event
    cells = slots[events.codes[events.starts[ends[0]] : ends[-1] + 1]] + np.repeat(
        np.arange(len(ends)) * width, lengths
    )
    return np.bincount(cells, minlength=len(ends) * width).reshape(-1, width)[:, :-1].astype(float)
