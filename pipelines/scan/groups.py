"""Odd rows, grouped by what makes them odd, and what else each group has in common."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddlot.detectors.core.arrays import Positions
from oddlot.detectors.explanations.explanation import Cue, cues
from oddlot.detectors.explanations.shared_values import shared_values
from oddlot.pipelines.scan.scoring import Scan

COMPARED_ROWS = 4096  # of a group, and of the ordinary rows


@dataclass(frozen=True)
class Group:
    cues: Sequence[Cue]
    rows: Positions

    @property
    def title(self) -> str:
        return " and ".join(map(_describe, self.cues))


def odd_groups(scan: Scan) -> list[Group]:
    """Largest first. Rows belong together if their reasons name the same columns, odd in the same direction."""
    odd, members = np.flatnonzero(scan.odd), defaultdict(list)
    for row, explanation in zip(odd.tolist(), scan.explanations(odd), strict=True):
        members[tuple(sorted((cue for cue, _ in cues(explanation)), key=repr))].append(row)
    return sorted((Group(key, np.array(rows)) for key, rows in members.items()), key=lambda group: -len(group.rows))


def describe_group(scan: Scan, group: Group) -> str:
    own = scan.batch.take(group.rows).sample(COMPARED_ROWS)
    others = scan.batch.take(np.flatnonzero(~scan.odd)).sample(COMPARED_ROWS)
    both = pa.concat_tables([own.table, others.table])
    ignored = {*(feature for feature, _, _ in group.cues), scan.label or ""}
    shared = shared_values(both, np.arange(len(both)) < len(own), ignored=ignored, thresholds=False)
    return f"{len(group.rows):,} with {group.title}" + (f", where {' and '.join(map(str, shared))}" if shared else "")


def _describe(cue: Cue) -> str:
    feature, side, value = cue
    return f"{side} {feature}" if side != "is" else f"no {feature}" if value is None else f"{feature} {value[:60]!r}"
