"""Weighted logistic regression with a ridge penalty, by Newton's method."""

import numpy as np

from oddlot.detectors.core.arrays import Flags, Floats

_MAX_STEPS = 30
_MAX_HALVINGS = 20  # of a step that does not lower the loss
_TOLERANCE = 1e-2  # on the squared Newton decrement, which is about twice the loss still to be gained


def fit_logistic(
    terms: Floats, anomalous: Flags, weights: Floats, penalty: Floats, prior: Floats, start: Floats
) -> Floats:
    """Coefficients that minimise the log loss plus sum(penalty * (coefficients - prior)²) / 2."""
    signs = np.where(anomalous, -1.0, 1.0)

    def loss(coefficients: Floats) -> float:
        return float(
            weights @ np.logaddexp(0, signs * (terms @ coefficients)) + penalty @ (coefficients - prior) ** 2 / 2
        )

    current, current_loss = start, loss(start)
    for _ in range(_MAX_STEPS):
        chance = (1 + np.tanh(terms @ current / 2)) / 2
        gradient = (weights * (chance - anomalous)) @ terms + penalty * (current - prior)
        curvature = weights * chance * (1 - chance)
        active = curvature > 1e-3 * curvature.mean()  # rows far from the boundary barely bend the loss
        scaled = terms[active] * np.sqrt(curvature[active])[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(penalty), gradient)
        if gradient @ step < _TOLERANCE:
            break
        for size in 0.5 ** np.arange(_MAX_HALVINGS):
            if (new_loss := loss(current - size * step)) < current_loss:
                current, current_loss = current - size * step, new_loss
                break
    return current
