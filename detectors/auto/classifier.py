"""A logistic regression that learns which deviations mattered in the labelled validation rows."""

from dataclasses import dataclass

import numpy as np

from oddlot.detectors.auto.logistic import fit_logistic
from oddlot.detectors.auto.terms import Landmarks, levels
from oddlot.detectors.core.arrays import Flags, Floats, Positions, product, row_sums
from oddlot.detectors.core.serialisation import Stored

FOLDS = 4  # each costs one more fit
MAX_TERMS = 600  # a step of Newton's method costs the cube of this
_PENALTY = 2.5  # ridge: labelled anomalies are often fewer than the terms
_INTERCEPT_PENALTY = 1e-3  # next to none, as anomalies may be very rare
_PRIOR_ON_BLEND = 0.3  # where the novelty distance's coefficient shrinks to, so that few labels still rank by it


@dataclass(frozen=True)
class Examples:
    """Labelled rows, each of which stands for `weights` rows."""

    terms: Floats
    anomalous: Flags
    weights: Floats
    folds: Positions
    width: int

    def with_normal(self, terms: Floats) -> "Examples":
        """Further normal rows, which are in no fold."""
        added = (0, len(terms))
        weights, folds = np.pad(self.weights, added, constant_values=1), np.pad(self.folds, added, constant_values=-1)
        return Examples(np.concatenate([self.terms, terms]), np.pad(self.anomalous, added), weights, folds, self.width)


@dataclass(frozen=True)
class Classifier(Stored, tag="auto.classifier"):
    """The log odds that a row is like the labelled anomalies."""

    intercept: float
    coefficients: Floats
    landmarks: Landmarks
    landmark_weights: Floats

    @staticmethod
    def fit(examples: Examples) -> tuple["Classifier", list["Classifier"]]:
        """The score fitted on all examples, and one fitted without each fold."""
        anomalous, weights, places = examples.anomalous, examples.weights, levels(examples.terms, examples.width)
        landmarks = Landmarks.learn(places[anomalous], places[~anomalous])
        basis, used = landmarks.basis, _most_discriminating(examples)
        design = np.column_stack(
            [np.ones(len(anomalous)), examples.terms[:, used], landmarks.closeness(places) @ basis]
        )
        penalty, prior = np.full(design.shape[1], _PENALTY), np.zeros(design.shape[1])
        penalty[0], prior[1:][: len(used)] = _INTERCEPT_PENALTY, _PRIOR_ON_BLEND * (used == 3 * examples.width)

        def from_coefficients(found: Floats) -> Classifier:
            coefficients = np.zeros(examples.terms.shape[1])
            coefficients[used] = found[1 : 1 + len(used)]
            return Classifier(float(found[0]), coefficients, landmarks, basis @ found[1 + len(used) :])

        start = np.concatenate(
            [[np.log(weights[anomalous].sum() / weights[~anomalous].sum())], np.zeros(len(prior) - 1)]
        )
        whole = fit_logistic(design, anomalous, weights, penalty, prior, start)
        without = (weights * (examples.folds != fold) for fold in range(FOLDS))
        partial = [fit_logistic(design, anomalous, rest, penalty, prior, whole) for rest in without]
        return from_coefficients(whole), [from_coefficients(found) for found in partial]

    def score(self, terms: Floats) -> Floats:
        closeness = self.landmarks.closeness(levels(terms, self.landmarks.rows.shape[1]))
        linear = product(terms, self.coefficients[:, None])[:, 0]
        closeness *= self.landmark_weights
        return self.intercept + linear + row_sums(closeness)

    def shares(self, terms: Floats) -> Floats:
        """How much each feature's own terms raise the score."""
        width = self.landmarks.rows.shape[1]
        own = (terms * self.coefficients)[:, : 3 * width].reshape(len(terms), 3, width)
        return np.maximum(own[:, 0] + own[:, 1] + own[:, 2], 0.0)


def _most_discriminating(examples: Examples) -> Positions:
    """On very wide rows, only the per-feature terms whose mean differs most between the classes."""
    terms, anomalous = examples.terms, examples.anomalous
    if terms.shape[1] <= MAX_TERMS:
        return np.arange(terms.shape[1])
    contrast = np.abs(terms[anomalous].mean(axis=0) - terms[~anomalous].mean(axis=0))
    contrast[3 * examples.width :] = np.inf
    return np.sort(np.argsort(-contrast)[:MAX_TERMS])
