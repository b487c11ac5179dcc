import numpy as np
import pytest

from oddlot.detectors.kinds import build_detector, load_model
from support.stages import fit_in_parts, tune_in_parts

pytestmark = pytest.mark.parametrize("kind", ["auto", "gaussian", "knn"])


def rows(count, seed, **moved):
    values = np.random.default_rng(seed).normal(size=(count, 4))
    for name, value in moved.items():
        values[:, int(name[1])] = value
    return values


def tuned(kind, *labelled, others=-1):
    """Beside 8,000 ordinary rows, each of `labelled` is some rows and their label."""
    parts = [(rows(8000, 1), others), *labelled]
    labels = np.concatenate([np.full(len(values), label) for values, label in parts])
    model = fit_in_parts(build_detector(kind, {}), rows(4000, 0))
    return load_model(tune_in_parts(model, np.concatenate([values for values, _ in parts]), labels).dump())


@pytest.mark.parametrize("others", [-1, 0])
def test_rows_labelled_normal_quieten_their_like_and_nothing_else(kind, others):
    model = tuned(kind, (rows(60, 2, x0=50), 0), others=others)
    assert model.threshold == pytest.approx(tuned(kind, others=others).threshold, rel=0.01)
    assert not model.predict(rows(20, 3, x0=45)).any()
    assert model.explain(rows(1, 3, x0=45))[0].startswith("like rows labelled normal: x0 is 45")
    for moved in ({"x1": 7}, {"x0": -7}, {"x0": 500}, {"x0": 45, "x1": 7}):
        assert model.predict(rows(20, 3, **moved)).all(), moved


def test_they_never_quieten_a_confirmed_anomaly(kind):
    model = tuned(kind, (rows(2, 2, x0=50), 0), (rows(30, 3, x0=40), 1))
    assert model.predict(rows(20, 4, x0=40)).all()
