"""Which rows of a partition's fragments count, so that each row is there once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddlot.pipelines.steps.ingest.rows import Mask, Rows, key_words
from oddlot.warehouse.storage.hashing import Hashes, distinguish, occurrences


@dataclass(frozen=True)
class Selection:
    """Masks over the rows of all files, in order. A row that is in none of them is a copy."""

    kept: Mask
    # A later line of the same file has the row's key.
    repeated: Mask
    # A file of higher precedence has its key, with other values.
    superseded: Mask
    # Of the kept rows; equal rows are told apart by their occurrence number.
    hashes: Hashes
    is_unchanged: bool
    # For each file whose rows all lie within another's, that other file.
    containers: dict[int, int]
    # Kept rows that equal a kept row of another file.
    equal_across_files: int


def select_rows(files: Sequence[Rows], *, keyed: bool, overlapping: Sequence[bool]) -> Selection:
    """Earlier files take precedence. In a file known to be `overlapping`, rows equal to an earlier one's are copies."""
    hashes = [rows.hashes() for rows in files]
    every = np.concatenate(hashes) if len(files) > 1 else hashes[0]
    origin = np.repeat(np.arange(len(files)), [len(part) for part in hashes])
    containers = _containers(files, hashes) if len(files) > 1 else {}
    is_contained = np.isin(origin, list(containers))
    repeated = superseded = np.zeros(len(every), np.bool_)
    kept, equal = ~is_contained, 0
    if keyed:
        kept, repeated, superseded = _by_key(key_words(files), every)
        repeated &= ~is_contained
    elif len(files) > 1:
        again = occurrences(np.concatenate([distinguish(part) for part in hashes])[kept]) > 0
        places = np.flatnonzero(kept)[again]
        is_copy = np.array(overlapping)[origin[places]]
        kept[places[is_copy]], equal = False, int(np.count_nonzero(~is_copy))
    chosen = every if kept.all() else every[kept]
    distinct = chosen if keyed else distinguish(chosen)
    only_the_first = len(chosen) == len(hashes[0]) and bool(kept[: len(chosen)].all())
    return Selection(kept, repeated, superseded, distinct, only_the_first and distinct is chosen, containers, equal)


def _by_key(keys: list[Hashes], contents: Hashes) -> tuple[Mask, Mask, Mask]:
    """Within a file the last line with a key wins. Other files' rows are copies if equal to the winner."""
    repeated = np.concatenate([occurrences(part[::-1])[::-1] > 0 for part in keys])
    kept, superseded = ~repeated, np.zeros(len(contents), np.bool_)
    if len(keys) > 1:
        last_lines = np.flatnonzero(kept)
        _, first, inverse = np.unique(np.concatenate(keys)[last_lines], return_index=True, return_inverse=True)
        winners = last_lines[first][inverse]
        kept[last_lines] = winners == last_lines
        superseded[last_lines] = contents[winners] != contents[last_lines]
    return kept, repeated, superseded


def _containers(files: Sequence[Rows], hashes: list[Hashes]) -> dict[int, int]:
    """A file also lies within one that has more columns, and the same values in the others."""
    containers = _contained(dict(enumerate(hashes)), range(len(files)))
    for names in sorted({rows.names for rows in files}, key=sorted):
        standing = [number for number in range(len(files)) if number not in containers]
        wider = [number for number in standing if files[number].names > names]
        narrow = [number for number in standing if files[number].names == names]
        if wider and narrow:
            containers |= _contained({number: files[number].hashes(names) for number in [*wider, *narrow]}, narrow)
    return containers


def _contained(hashes: dict[int, Hashes], candidates: Sequence[int]) -> dict[int, int]:
    """Of two files with the same rows, the later lies within the earlier."""
    distinct = {number: np.sort(distinguish(part)) for number, part in hashes.items()}
    every = np.concatenate(list(distinct.values()))
    order = np.argsort(every, kind="stable")
    every, holders = every[order], np.repeat(list(distinct), [len(part) for part in distinct.values()])[order]
    precedence = {number: place for place, number in enumerate(distinct)}
    containers = {}
    for number in candidates:
        own = distinct[number]
        starts, ends = np.searchsorted(every, own, "left"), np.searchsorted(every, own, "right")
        # Only a file that has its rarest row can hold them all, which spares comparing every pair.
        rarest = np.argmin(ends - starts)
        for other in holders[starts[rarest] : ends[rarest]].tolist():
            theirs = distinct[other]
            is_greater = (len(theirs), -precedence[other]) > (len(own), -precedence[number])
            if is_greater and np.array_equal(theirs.take(np.searchsorted(theirs, own), mode="clip"), own):
                containers[number] = other
                break
    return containers
