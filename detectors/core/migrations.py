"""Dumps of earlier formats, translated as JSON into the current one before anything is built from them.

To rename or add a stored field, raise `FORMAT` and add a step to `_STEPS`. Earlier steps never change.
"""

from typing import Any

FORMAT = 2

# Format 1 named each class by its Python module.
_FORMAT_1_TAGS = {
    "auto.bounds:Bounds": "auto.bounds",
    "auto.learned:Learned": "auto.classifier",
    "auto.model:AutoModel": "auto.model",
    "auto.novelty:Novelty": "auto.novelty",
    "auto.prototypes:Prototypes": "auto.prototypes",
    "auto.softening:Softening": "auto.tail_compression",
    "auto.teaching:Lesson": "auto.supervised_model",
    "auto.terms:Landmarks": "auto.landmarks",
    "baselines:Baselines": "baselines",
    "baselines:Level": "baseline_level",
    "batch:Memory": "memory",
    "categories:Categories": "categories",
    "cells:Cells": "cells",
    "cells:GroupMoments": "group_moments",
    "chi_squared:ChiSquaredScorer": "chi_squared.scorer",
    "custom:CustomScorer": "custom.scorer",
    "encoding:Encoder": "encoder",
    "encoding:Features": "features",
    "epsilon:CurvePoint": "curve_point",
    "epsilon:Tuning": "tuning",
    "event_counts:Bags": "sequence.bags",
    "gaussian:GaussianScorer": "gaussian.scorer",
    "grouping:Grouping": "grouping",
    "grubbs:OneSidedScorer": "grubbs.one_sided",
    "grubbs:TwoSidedScorer": "grubbs.two_sided",
    "iqr:FenceScorer": "iqr.scorer",
    "knn:NeighbourScorer": "knn.scorer",
    "lens:Lens": "window.spec",
    "lens_model:LensModel": "window.model",
    "lens_model:LensSummary": "window.summary",
    "lof:FactorScorer": "lof.scorer",
    "mahalanobis:MahalanobisScorer": "mahalanobis.scorer",
    "moments:Comoments": "comoments",
    "moments:Moments": "moments",
    "point:PointSummary": "point.summary",
    "point_model:PointModel": "point.model",
    "sequence:SequenceSummary": "sequence.summary",
    "sequence_model:Reading": "sequence.spec",
    "sequence_model:SequenceModel": "sequence.model",
    "summary:Sample": "sample",
    "tail:Tail": "tail",
    "tally:Tally": "tally",
    "transforms:Transform": "transform",
    "whitening:Whitening": "whitening",
}
_FORMAT_1_RENAMED_FIELDS = {
    "auto.model": {"lesson": "supervised"},
    "auto.novelty": {"softening": "compression"},
    "auto.supervised_model": {"learned": "classifier", "learned_cut": "log_odds_cut"},
    "sequence.model": {"reading": "spec"},
    "window.model": {"lens": "spec"},
}


def _from_format_1(value: Any) -> Any:
    match value:
        case list():
            return [_from_format_1(item) for item in value]
        case {"mapping": pairs}:
            return {"mapping": _from_format_1(pairs)}
        case {"class": name, "fields": items}:
            if name not in _FORMAT_1_TAGS:
                raise ValueError(f"{name!r} is not a stored class")
            tag = _FORMAT_1_TAGS[name]
            renamed = _FORMAT_1_RENAMED_FIELDS.get(tag, {})
            return {"tag": tag, "fields": {renamed.get(key, key): _from_format_1(item) for key, item in items.items()}}
    return value


_STEPS = {1: _from_format_1}  # each from its format to the next


def migrate(value: Any, stored_format: int) -> Any:
    """The JSON `value` of a dump in `stored_format`, as the current format holds it."""
    if stored_format not in range(1, FORMAT + 1):
        raise ValueError(f"it has format {stored_format}, and this version reads formats 1 to {FORMAT}")
    for step in range(stored_format, FORMAT):
        value = _STEPS[step](value)
    return value
