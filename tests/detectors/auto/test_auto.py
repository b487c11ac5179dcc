import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.ensemble import ExtraTreesClassifier

from oddlot.detectors import Auto
from oddlot.detectors.auto.forest import Forest
from oddlot.detectors.auto.logistic import fit_logistic
from oddlot.detectors.auto.prototypes import Prototypes
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.kinds import build_detector, load_model
from support.stages import tune_in_parts


def normal(rows, seed, width=8):
    return np.random.default_rng(seed).normal(size=(rows, width))


def ring(rows, seed):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, rows)
    return np.c_[np.cos(angle), np.sin(angle)] + rng.normal(0, 0.03, (rows, 2))


def mild(rows, seed):
    """Too mild to stand out among eight features, until labels point at them."""
    values = normal(rows, seed) * [0.2, 0.2, 1, 1, 1, 1, 1, 1]
    return values + np.array([2.6, -2.6, 0, 0, 0, 0, 0, 0])


@pytest.fixture(scope="module")
def with_labels():
    rows, labels = np.r_[normal(5000, 1), mild(40, 2)], np.repeat([0, 1], [5000, 40])
    return Auto().fit(normal(5000, 0)).tune(rows, labels)


def test_finds_a_hole_that_no_gaussian_sees():
    model = Auto().fit(ring(3000, 0)).tune(ring(3000, 1))
    assert model.predict([[0, 0], [0, 1]]).tolist() == [True, False]


def test_a_heavy_tailed_feature_does_not_drown_a_quiet_one():
    rng = np.random.default_rng(0)
    train, validation = (np.c_[rng.standard_t(3, 20_000), rng.normal(size=20_000)] for _ in range(2))
    assert Auto().fit(train).tune(validation).predict([[0, 8]]).all()


def test_a_column_of_many_categories_does_not_drown_the_numbers():
    rng = np.random.default_rng(0)
    train, validation = (
        {"shop": (rng.zipf(1.5, 20_000) % 300).astype(str), "size": rng.normal(size=20_000)} for _ in range(2)
    )
    model = Auto().fit(train).tune(validation)
    assert model.predict({"shop": ["1", "30", "new"], "size": [4.5, 0, 0]}).tolist() == [True, False, True]


def test_a_rare_flag_does_not_blunt_the_other_features():
    rng = np.random.default_rng(0)
    train, validation = (np.c_[normal(20_000, seed, 3), rng.random(20_000) < 0.02] for seed in (0, 1))
    model = build_detector("auto", {}).fit(train).tune(validation)
    assert model.predict([[0, 0, 0, 1], [7, 0, 0, 0]]).tolist() == [False, True]
    assert model.chance(model.score([[15, 0, 0, 0]])) < 1e-9


def test_training_rows_score_like_new_rows():
    model = Auto(trim=True).fit(ring(800, 0))
    own, new = (np.quantile(model.score(ring(800, seed)), [0.1, 0.5, 0.9]) for seed in (0, 1))
    np.testing.assert_allclose(own, new, rtol=0.25)


def test_a_cluster_of_outliers_among_the_training_rows_does_not_hide_itself():
    rows = normal(10_000, 0, width=4)
    rows[:, 1] = rows[:, 0] + 0.1 * rows[:, 1]
    rows[:40] = [1, -1, 0, 0] + 0.05 * normal(40, 1, width=4)
    assert set(np.argsort(-build_detector("auto", {}).fit(rows).score(rows))[:50]) > set(range(40))


def test_labels_catch_what_novelty_misses(with_labels):
    assert with_labels.tune(normal(5000, 1)).predict(mild(300, 3)).mean() < 0.1
    assert with_labels.predict(mild(300, 3)).mean() > 0.7 and with_labels.predict(normal(5000, 4)).mean() < 0.003
    assert "x0" in with_labels.explain(mild(1, 3))[0] and "x1" in with_labels.explain(mild(1, 3))[0]


def test_a_kind_that_no_label_showed_is_still_flagged(with_labels):
    rows = normal(8, 5) * (1 - np.eye(8)) + np.diag([-8, 8] * 4)
    assert with_labels.predict(rows).all()
    assert [reason.split()[0] for reason in with_labels.explain(rows)] == [f"x{feature}" for feature in range(8)]


def test_a_supervised_score_survives_storage_and_any_batch(with_labels):
    rows = np.r_[normal(150, 6), mild(5, 7)]
    rows[::9, 3] = np.nan
    alone = [load_model(with_labels.dump()).score(row)[0] for row in rows]
    assert alone == with_labels.score(rows).tolist()


def test_a_supervised_model_does_not_depend_on_row_order_or_partitions():
    rows, labels = np.r_[ring(30_000, 1), 0.9 * ring(60, 2)], np.repeat([0, 1], [30_000, 60])
    model, batch = Auto().fit(ring(2000, 0)), as_batch(rows, labels)
    whole = tune_in_parts(model, batch, count=1)
    parts = tune_in_parts(model, batch.take(np.random.default_rng(0).permutation(len(batch))), count=7)
    assert whole.supervised and whole.dump() == parts.dump()


def test_the_hull_forgives_a_row_between_its_neighbours():
    prototypes = Prototypes(np.array([[-1.0, 0], [1, 0]] * 4), np.eye(2), np.ones(8, bool), np.ones(8))
    (between, beside), _ = prototypes.distances(np.array([[0.0, 0], [1, 1]])).T
    # Both lie 1 from the nearest, which counts a tenth.
    assert (between, beside) == pytest.approx((0.1, 1.1))


def test_logistic_regression_matches_a_general_optimiser():
    rng = np.random.default_rng(0)
    terms, weights, prior = normal(400, 0, 4), rng.uniform(1, 9, 400), np.array([0, 1.0, 0, 0])
    anomalous = terms[:, 0] + rng.logistic(size=400) > 0

    def loss(found):
        return weights @ (np.log1p(np.exp(terms @ found)) - anomalous * (terms @ found)) + np.sum((found - prior) ** 2)

    found = fit_logistic(terms, anomalous, weights, np.full(4, 2.0), prior, np.zeros(4))
    np.testing.assert_allclose(found, minimize(loss, np.zeros(4)).x, atol=0.01)


def test_confirmed_anomalies_leave_other_kinds_as_visible_as_before():
    model, rows = Auto().fit(normal(5000, 0)), np.r_[normal(5000, 1), normal(40, 2) + np.eye(8)[0] * 30]
    borderline = normal(500, 3) + np.eye(8)[5] * 4.5
    before = tune_in_parts(model, rows[:5000]).predict(borderline)
    after = tune_in_parts(model, rows, np.repeat([-1, 1], [5000, 40])).predict(borderline)
    assert 0.3 < before.mean() < 0.9 and after[before].all()


def test_labels_put_no_step_in_the_scores(with_labels):
    rows = normal(5000, 4)
    plain, labelled = (
        np.quantile(each.score(rows), [0.5, 0.9, 0.99]) for each in (Auto().fit(normal(5000, 0)), with_labels)
    )
    np.testing.assert_allclose(labelled, plain, atol=0.5)


def test_the_stored_forest_votes_as_scikit_learn_does():
    terms, rows = normal(600, 0), normal(200, 1)
    anomalous = terms[:, 0] * terms[:, 1] > 0.5
    trees = ExtraTreesClassifier(8, criterion="entropy", max_features=4, max_leaf_nodes=128, random_state=3)
    votes = trees.fit(terms, anomalous).predict_proba(rows)[:, 1]
    found = Forest.load(Forest.fit(terms, anomalous, 8, 3).dump()).log_odds(rows)
    np.testing.assert_allclose(found, np.log((votes + 0.01) / (1.01 - votes) * 101), atol=1e-4)


def test_many_labels_add_trees():
    def corner(rows, seed):
        values = normal(rows, seed, width=4)
        return values, (values[:, 0] > 0.8) & (values[:, 1] > 0.8) & (values[:, 2] < 0.5)

    (train, odd), (rows, truth) = corner(4000, 0), corner(4000, 2)
    model = load_model(Auto().fit(train[~odd]).tune(*corner(2500, 1)).dump())
    assert model.supervised.forest and np.mean(model.predict(rows) != truth) < 0.015
    assert [model.score(row)[0] for row in rows[:40]] == model.score(rows)[:40].tolist()
