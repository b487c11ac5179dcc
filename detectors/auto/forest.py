"""Extremely randomised trees (Geurts, Ernst and Wehenkel), kept as arrays so that a model stays data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from oddlot.detectors.core.arrays import Flags, Floats, row_sums
from oddlot.detectors.core.serialisation import Stored

_MAX_LEAVES, _MAX_FEATURES = 128, 24  # bound a model's size, and the time to fit
_SMOOTHING = 0.01  # added to each class's share of the votes, so that the log odds are finite


@dataclass(frozen=True)
class Forest(Stored, tag="auto.forest"):
    """The nodes of all trees. A row goes to `children[node, term > cut]`, and a leaf is its own child."""

    roots: NDArray[np.int32]
    terms: NDArray[np.int32]
    cuts: NDArray[np.float32]
    children: NDArray[np.int32]
    anomalous: NDArray[np.float32]  # the share of a node's rows

    @staticmethod
    def fit(terms: Floats, anomalous: Flags, trees: int, seed: int) -> "Forest":
        from sklearn.ensemble import ExtraTreesClassifier

        tried = min(max(terms.shape[1] // 2, 1), _MAX_FEATURES)
        fitted = ExtraTreesClassifier(
            trees, criterion="entropy", max_features=tried, max_leaf_nodes=_MAX_LEAVES, random_state=seed
        ).fit(terms, anomalous)
        parts = []
        for tree in (estimator.tree_ for estimator in fitted.estimators_):
            children = np.column_stack([tree.children_left, tree.children_right])
            children = np.where(children < 0, np.arange(tree.node_count)[:, None], children).astype(np.int32)
            shares = (tree.value[:, 0] @ fitted.classes_).astype(np.float32)
            split = tree.feature.clip(0).astype(np.int32), tree.threshold.astype(np.float32)
            parts.append(Forest(np.zeros(1, np.int32), *split, children, shares))
        return Forest.join(parts)

    @staticmethod
    def join(parts: Sequence["Forest"]) -> "Forest":
        starts = np.cumsum([0, *(len(part.cuts) for part in parts[:-1])], dtype=np.int32)
        return Forest(
            np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.terms for part in parts]),
            np.concatenate([part.cuts for part in parts]),
            np.concatenate([part.children + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.anomalous for part in parts]),
        )

    @cached_property
    def _is_leaf(self) -> Flags:
        return np.asarray(self.children[:, 0] == np.arange(len(self.children)))

    def log_odds(self, terms: Floats) -> Floats:
        """Over those of a row that no tree calls anomalous, so never negative."""
        nodes, rows = np.tile(self.roots, len(terms)), np.arange(len(terms)).repeat(len(self.roots))
        walking, terms = np.arange(len(nodes)), terms.astype(np.float32)
        while len(walking):
            at = nodes[walking]
            at = nodes[walking] = self.children[
                at, (terms[rows[walking], self.terms[at]] > self.cuts[at]).view(np.int8)
            ]
            walking = walking[~self._is_leaf[at]]
        votes = row_sums(self.anomalous[nodes].reshape(-1, len(self.roots)).astype(float)) / len(self.roots)
        return np.log1p(votes / _SMOOTHING) - np.log1p(-votes / (1 + _SMOOTHING))
