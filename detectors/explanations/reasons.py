"""Explanations of point scores, in original units."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Flags, Floats, Positions, ratio
from oddlot.detectors.core.reading import numbers, texts
from oddlot.detectors.core.scorer import Points
from oddlot.detectors.explanations.explanation import (
    MAX_CONTRIBUTIONS,
    Contribution,
    Explanation,
    describe_category,
    describe_number,
)
from oddlot.detectors.features.categories import Categories
from oddlot.detectors.features.encoding import Encoded, Encoder

USUAL_DEVIATIONS = 2.0  # each side of the mean: 95% of a Gaussian
EXTREME_DEVIATIONS = 3.0  # the three-sigma rule
ALWAYS_NAMED_DEVIATIONS = 6.0  # chance gives that once in a billion Gaussian values
MAX_NAMED = 3  # so that a reason fits on a line
MIN_NAMED_SHARE = 0.25  # of the largest part of a score: a reason omits smaller parts
_COMBINATION = "an odd combination, though no value is extreme: "
UNDER_THRESHOLD = "under the threshold: "
_EMPTY = Explanation("not scored: every feature is missing", ())


def explain_points(
    encoder: Encoder, table: pa.Table, encoded: Encoded, shares: Floats, odd: Flags
) -> list[Explanation]:
    """`odd` marks rows over the threshold. `shares` has a column for each feature, numeric ones first."""
    shares = ratio(shares, shares.sum(axis=1, keepdims=True))
    order = np.argsort(-shares, axis=1, kind="stable")[:, :MAX_CONTRIBUTIONS]
    shares = np.take_along_axis(shares, order, axis=1)
    facts = _facts(encoder, table, encoded.points, order)
    named = (shares >= shares[:, :1] * MIN_NAMED_SHARE) & (shares > 0) & (np.arange(order.shape[1]) < MAX_NAMED)
    named[:, 0] = True
    # A category or a null counts as extreme here, so that it is never called part of a combination.
    deviations = np.pad(np.abs(encoded.points.z), ((0, 0), (0, len(encoder.categories))), constant_values=np.inf)
    if encoded.points.missing is not None:
        deviations[np.nonzero(encoded.points.missing)] = np.inf
    deviations = np.take_along_axis(deviations, order, axis=1)
    mild = ((deviations < EXTREME_DEVIATIONS) | ~named).all(axis=1)
    if encoder.usual:
        named, mild = _only_odd_values(named, deviations, facts)
    openings = np.where(odd, np.where(mild & (named.sum(axis=1) > 1), _COMBINATION, ""), UNDER_THRESHOLD)
    empty = np.zeros(len(order), bool) if encoded.empty is None else encoded.empty
    features = encoder.features
    names = np.array([*features.numeric, *features.categorical], object)[order]
    fields = (field.ravel().tolist() for field in (names, *facts, shares, named))
    parts = list(map(Contribution._make, zip(*fields, strict=True)))
    groups = (
        [f" for {group}" for group in encoder.baselines.describe(table)] if encoder.baselines else [""] * len(order)
    )
    categories = dict(zip(features.categorical, encoder.categories, strict=True))
    conditions = {}
    if encoder.conditioning:
        conditions = dict(
            zip(features.numeric, encoder.conditioning.describe(table, len(features.numeric)), strict=True)
        )

    def explain(row: int) -> Explanation:
        own = tuple(parts[row * order.shape[1] : (row + 1) * order.shape[1]])
        described = [
            _describe(part, categories, conditions[part.feature][row] if part.feature in conditions else "")
            for part in own
            if part.named
        ]
        return Explanation(f"{openings[row]}{'; '.join(described)}{groups[row]}", own, under_threshold=not odd[row])

    return [_EMPTY if is_empty else explain(row) for row, is_empty in enumerate(empty.tolist())]


def _only_odd_values(named: Flags, deviations: Floats, facts: NDArray[np.object_]) -> tuple[Flags, Flags]:
    """Of the values with a large share, those outside their usual range; and which rows are odd only as a whole.

    A value that is extreme by itself is named, however much larger another's share is.
    """
    numeric = np.isfinite(deviations)
    values, lows, highs = (np.where(numeric, facts[field], np.nan).astype(float) for field in (0, 2, 3))
    outside = ~((lows <= values) & (values <= highs))
    extreme = outside & (deviations >= EXTREME_DEVIATIONS)
    mild = ~(extreme & named).any(axis=1)
    odd = outside & (named | (numeric & (deviations >= ALWAYS_NAMED_DEVIATIONS)))
    # Values that are each ordinary are odd only beside each other, so all of them are needed.
    combined = ~(outside & named).any(axis=1) | (mild & ~outside[:, 0])
    odd = np.where(combined[:, None], named, odd)
    return odd & (np.cumsum(odd, axis=1) <= MAX_NAMED), np.asarray(mild)


def _facts(encoder: Encoder, table: pa.Table, points: Points, order: Positions) -> NDArray[np.object_]:
    """The value, expected value, low and high of the features in `order`; None for any that is not known."""
    features, width = encoder.features, len(encoder.features.numeric)
    facts = np.full((4, *order.shape), None, object)
    rows, places = np.nonzero(order < width)
    numeric = [numbers(table, features.numeric), *_usual_values(encoder, points)]
    found = np.array([np.broadcast_to(part, points.z.shape)[rows, order[rows, places]] for part in numeric])
    shown = found.astype(object)
    shown[0, np.isnan(found[0])] = None
    shown[1:, ~np.isfinite(found[1:]).all(axis=0)] = None
    facts[:, rows, places] = shown
    for position, (name, counts) in enumerate(zip(features.categorical, encoder.categories, strict=True), width):
        rows, places = np.nonzero(order == position)
        facts[0, rows, places] = np.array(texts(table, name).to_pylist(), object)[rows]
        facts[1, rows, places] = counts.commonest
    return facts


def _usual_values(encoder: Encoder, points: Points) -> list[Floats]:
    """The expected, low and high values, in original units."""
    features, moments, usual, centre = encoder.features, encoder.moments, encoder.usual, np.atleast_2d(points.centre)
    if usual is None:  # the first release stored only moments
        reach = USUAL_DEVIATIONS * points.spread
        ends = [np.clip(centre + side * reach, moments.low, moments.high) for side in (-1, 1)]
        return [features.original(part) for part in (centre, *ends)]
    ends = [features.original(centre + end * points.spread) for end in usual.ends]
    drifting = set(encoder.drift.features.tolist()) if encoder.drift else set()
    for end in ends:
        for feature, values in enumerate(end.T):
            values[:] = usual.rounded(feature, values) if feature in drifting else usual.nearest(feature, values)
    return [features.original(centre), *ends]


def _describe(part: Contribution, categories: Mapping[str, Categories], condition: str) -> str:
    if counts := categories.get(part.feature):
        value = None if part.value is None else str(part.value)
        return describe_category(part.feature, value, counts.counts.get(value, 0) / counts.rows)
    if part.low is None or part.high is None:
        return f"{part.feature} had no values in training"
    return describe_number(
        part.feature, None if part.value is None else float(part.value), part.low, part.high, condition
    )
