"""The share of text whose shape earlier partitions seldom held. The shape of 'N14228' is 'A9'."""

import re
from collections.abc import Iterator

import numpy as np

from oddlot.detectors.core.arrays import Flags
from oddlot.detectors.explanations.conditions import Condition
from oddlot.detectors.metrics.diagnosis.evidence import Evidence, Failure
from oddlot.detectors.metrics.measuring.context import Context
from oddlot.detectors.metrics.metric import LEAST_SHARE_CHANGE, Metric, Reading, Scale, Symptom
from oddlot.detectors.metrics.profiling import columns as col
from oddlot.detectors.metrics.profiling.profile import SHAPES

# A shape is rare if at most one in this many partitions had it. So one bad load does not make its shape familiar.
RARE = 12
_PARTS = re.compile(r" (?:Aa|A|a)\b|.", re.DOTALL)
_PATTERNS = {"9": "[0-9]+", "A": "[A-Z]+", "a": "[a-z]+", "x": r"[^\x00-\x7f]+"}


def is_rare(context: Context, name: str, which: int, keys: col.Keys) -> Flags:
    window = context.settings.windows.memory
    seen = context.seen((name, which), lambda profile: profile.tally(name, which).keys, keys, window)
    return seen <= min(len(context.remembered) // RARE, context.settings.windows.level // 2)


def _explain(failure: Failure, evidence: Evidence) -> Symptom:
    name, texts = failure.column, evidence.sample.texts[failure.column]
    shapes = texts.shapes
    rare = is_rare(evidence.context, name, SHAPES, col.text_keys(shapes.distinct))
    odd = np.append(rare[shapes.codes], False)[texts.codes]
    patterns = ["".join(map(_pattern, _PARTS.findall(shape))) for shape in shapes.distinct.filter(rare).to_pylist()]
    conditions = (Condition(name, "matches", "|".join(sorted(patterns))),) if 0 < len(patterns) <= 8 else ()
    sentence = f"{name} has an unusual format in {failure.share_of_rows}{evidence.example(name, odd)}"
    return Symptom(sentence, odd, conditions)


def _pattern(symbol: str) -> str:
    if len(symbol) > 1:
        return f"({''.join(map(_pattern, symbol))})+"
    return _PATTERNS.get(symbol) or (f"[{symbol}]+" if symbol in " _.,:/#@" else f"\\x{ord(symbol):02x}+")


RARE_SHAPE_SHARE = Metric("rare_shape_share", "format", Scale.SHARE, _explain, rise=LEAST_SHARE_CHANGE)
METRICS = (RARE_SHAPE_SHARE,)


def read(context: Context) -> Iterator[Reading]:
    for name, column in context.columns(col.TEXT):
        if name in context.informative:
            keys, counts = context.profile.tally(name, SHAPES)
            rare = counts[is_rare(context, name, SHAPES, keys)].sum()
            yield Reading(RARE_SHAPE_SHARE, name, rare / column.sampled, column.sampled)
