"""Explanations of point scores, in original units."""

from collections.abc import Iterator, Mapping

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
    named = (shares >= shares[:, :1] * MIN_NAMED_SHARE) & (shares > 0) & (np.arange(order.shape[1]) < MAX_NAMED)
    named[:, 0] = True
    # A category or a null counts as extreme here, so that it is never called part of a combination.
    deviations = np.pad(np.abs(encoded.points.z), ((0, 0), (0, len(encoder.categories))), constant_values=np.inf)
    if encoded.points.missing is not None:
        deviations[np.nonzero(encoded.points.missing)] = np.inf
    mild = ((np.take_along_axis(deviations, order, axis=1) < EXTREME_DEVIATIONS) | ~named).all(axis=1)
    openings = np.where(odd, np.where(mild & (named.sum(axis=1) > 1), _COMBINATION, ""), UNDER_THRESHOLD)
    empty = np.zeros(len(order), bool) if encoded.empty is None else encoded.empty
    parts = _contributions(encoder, table, encoded.points, order, shares, named)
    groups = (
        [f" for {group}" for group in encoder.baselines.describe(table)] if encoder.baselines else [""] * len(order)
    )
    categories = dict(zip(encoder.features.categorical, encoder.categories, strict=True))

    def explain(opening: str, parts: tuple[Contribution, ...], group: str, is_odd: bool) -> Explanation:
        described = "; ".join([_describe(part, categories) for part in parts if part.named])
        return Explanation(opening + described + group, parts, under_threshold=not is_odd)

    explanations = map(explain, openings.tolist(), parts, groups, odd.tolist())
    return [_EMPTY if is_empty else found for is_empty, found in zip(empty.tolist(), explanations, strict=True)]


def _contributions(
    encoder: Encoder, table: pa.Table, points: Points, order: Positions, shares: Floats, named: Flags
) -> Iterator[tuple[Contribution, ...]]:
    """For each row, those of the features in `order`."""
    features, width = encoder.features, len(encoder.features.numeric)
    facts = np.full((4, *order.shape), None, object)
    rows, places = np.nonzero(order < width)
    facts[:, rows, places] = _numeric_facts(encoder, table, points, rows, order[rows, places])
    for position, (name, counts) in enumerate(zip(features.categorical, encoder.categories, strict=True), width):
        rows, places = np.nonzero(order == position)
        facts[0, rows, places] = np.array(texts(table, name).to_pylist(), object)[rows]
        facts[1, rows, places] = counts.commonest
    names = np.array([*features.numeric, *features.categorical], object)[order]
    fields = (field.ravel().tolist() for field in (names, *facts, shares, named))
    parts = list(map(Contribution._make, zip(*fields, strict=True)))
    return (tuple(parts[start : start + order.shape[1]]) for start in range(0, len(parts), order.shape[1]))


def _numeric_facts(
    encoder: Encoder, table: pa.Table, points: Points, rows: Positions, columns: Positions
) -> NDArray[np.object_]:
    """The value, expected value, low and high of these cells; None for any that is not known."""
    features, moments = encoder.features, encoder.moments
    centre, reach = np.atleast_2d(points.centre), USUAL_DEVIATIONS * points.spread
    low, high = (np.clip(centre + side * reach, moments.low, moments.high) for side in (-1, 1))
    usual = [np.broadcast_to(features.original(part), points.z.shape) for part in (centre, low, high)]
    found = np.array([part[rows, columns] for part in (numbers(table, features.numeric), *usual)])
    facts = found.astype(object)
    facts[0, np.isnan(found[0])] = None
    facts[1:, ~np.isfinite(found[1:]).all(axis=0)] = None
    return facts


def _describe(part: Contribution, categories: Mapping[str, Categories]) -> str:
    if counts := categories.get(part.feature):
        value = None if part.value is None else str(part.value)
        return describe_category(part.feature, value, counts.counts.get(value, 0) / counts.rows)
    if part.low is None or part.high is None:
        return f"{part.feature} had no values in training"
    return describe_number(part.feature, None if part.value is None else float(part.value), part.low, part.high)
