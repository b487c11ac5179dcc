import numpy as np
import pytest

from oddlot.detectors import Gaussian
from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.errors import DetectorError, SettingError
from oddlot.detectors.kinds import build_detector
from oddlot.detectors.thresholds.epsilon import Policy, choose_threshold
from oddlot.detectors.thresholds.validation_scores import Totals, ValidationScores
from support.stages import fit_in_parts, partitions, tune_in_parts

both_defaults = pytest.mark.parametrize("kind", ["gaussian", "auto"])


def normal(rows, seed):
    return np.random.default_rng(seed).normal(size=(rows, 10))


def moved(rows, seed, by, feature=0):
    values = normal(rows, seed)
    values[:, feature] = by
    return values


def fitted(kind):
    return fit_in_parts(build_detector(kind, {}), normal(20_000, 0))


def validation_scores_of(scores, labels, parts=1):
    totals = Totals(len(scores), int(np.sum(labels == 1)), 0.001)
    pieces = partitions(as_batch(scores, labels), parts)
    return ValidationScores.merge(
        [ValidationScores.of(piece.table["x0"].to_numpy(), piece, totals) for piece in pieces]
    )


def f1_above(cut, scores, labels):
    return 2 * np.sum((scores > cut) & (labels == 1)) / (np.sum(scores > cut) + np.sum(labels == 1))


@pytest.mark.parametrize("seed", range(8))
def test_bounded_scores_find_the_best_f1_of_all_cuts(seed):
    rng = np.random.default_rng(seed)
    labels = (rng.random(20_000) < 0.004).astype(int)
    scores = np.round(rng.normal(size=20_000) + 3.5 * labels, 1 + seed % 2)
    validation = validation_scores_of(scores, labels, parts=5)
    tuning, _ = choose_threshold(validation.ranking(), Policy(guarded=True))
    assert tuning.f1 == pytest.approx(max(f1_above(cut, scores, labels) for cut in np.unique(scores)))
    assert tuning.f1 == pytest.approx(f1_above(tuning.threshold, scores, labels))
    assert tuning.threshold not in scores and tuning.rows == 20_000 and len(validation.scores) < 6000


def test_merged_scores_equal_the_whole():
    rng = np.random.default_rng(0)
    scores, labels = np.round(rng.exponential(size=30_000), 2), (rng.random(30_000) < 0.001).astype(int)
    whole, merged = validation_scores_of(scores, labels), validation_scores_of(scores, labels, parts=9)
    assert choose_threshold(whole.ranking(), Policy()) == choose_threshold(merged.ranking(), Policy())


def test_epsilon_falls_between_two_ties():
    rows, labels = [0.5] * 37 + [4.0] * 13, [0] * 37 + [1] * 13
    assert Gaussian().fit([-1, 1]).tune(rows, labels).predict(rows).tolist() == labels


def test_the_curve_holds_the_chosen_cut_and_true_figures():
    rows, labels = np.r_[normal(3000, 1), moved(30, 2, 5)], np.repeat([0, 1], [3000, 30])
    model = Gaussian().fit(normal(3000, 0)).tune(rows, labels)
    curve, scores = model.tuning.curve, model.score(rows)
    assert len(curve) <= 40 and curve[0].threshold < model.threshold < curve[-1].threshold
    assert [point.f1 for point in curve] == pytest.approx(
        [f1_above(point.threshold, scores, labels) for point in curve]
    )


@pytest.mark.parametrize(
    ("policy", "rows", "method"),
    [
        (Policy(score=3.5), 100, "fixed"),
        (Policy(0.01, use_labels=False), 5000, "alert_rate"),
        (Policy(use_labels=False), 500, "tail"),
    ],
)
def test_settings_win_over_labels(policy, rows, method):
    values, labels = np.r_[normal(rows, 1), moved(20, 2, 30)], np.repeat([0, 1], [rows, 20])
    model = tune_in_parts(fitted("gaussian"), values, labels, policy)
    assert model.tuning.method == method
    if method == "fixed":
        assert model.threshold == 3.5
    else:
        assert policy.alert_rate / 4 < model.predict(normal(50_000, 3)).mean() < policy.alert_rate * 4


@both_defaults
@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "lognormal"])
def test_clean_rows_are_flagged_at_the_alert_rate_and_open_no_incident(kind, draw):
    train, validation, rows = np.split(getattr(np.random.default_rng(1), draw)(size=(160_000, 3)), [20_000, 60_000])
    model = tune_in_parts(fit_in_parts(build_detector(kind, {}), train), validation)
    scores = model.score(rows)
    assert 0.0005 < np.mean(scores > model.threshold) < 0.002
    assert len(rows) * model.chance(scores).min() > 1e-3


@both_defaults
def test_an_eight_deviation_row_is_beyond_chance_and_a_clean_month_is_not(kind):
    model = tune_in_parts(fitted(kind), normal(70_000, 1))
    assert (10_000 * model.chance(model.score(moved(20, 2, 8))) < 1e-3).all()
    assert sum(100_000 * model.chance(model.score(normal(100_000, day)).max()) < 1e-3 for day in range(2, 32)) <= 1


@both_defaults
@pytest.mark.parametrize("count", [5, 30, 1500])
@pytest.mark.parametrize("incident", ["spike", "spread", "noise"])
def test_an_unlabelled_incident_does_not_raise_the_threshold(kind, count, incident):
    rng = np.random.default_rng(0)
    by = {"spike": 50, "spread": np.geomspace(12, 1e4, count), "noise": rng.normal(0, 40, count)}[incident]
    clean = tune_in_parts(fitted(kind), normal(10_000, 1))
    model = tune_in_parts(fitted(kind), np.r_[normal(10_000, 1), moved(count, 2, by)])
    assert model.predict(moved(50, 3, 8, feature=4)).all()
    if incident != "noise":  # part of that one lies among the normal rows
        assert model.threshold == pytest.approx(clean.threshold, abs=1)


@both_defaults
@pytest.mark.parametrize("rows", [100, 240, 1000, 5000])
@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("label", [-1, 0])
def test_a_few_extreme_rows_among_few_cannot_hide_the_next(kind, rows, skewed, label):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=(1200 + rows, 1 + 2 * (seed % 2)))
        train, validation = np.split(80 * (np.exp(z / 2) if skewed else 1 + z / 4), [1200])
        model = build_detector(kind, {}).fit(train)
        clean, middle = model.tune(validation).threshold, np.median(model.score(validation))
        for amounts in ([5000], [5000] * 3, [5000, 5100, 5200, 5300, 5400], np.geomspace(5000, 1e6, 5)):
            extreme = validation[: len(amounts)].copy()
            extreme[:, 0] = amounts
            tuned = model.tune(np.r_[extreme, validation], np.repeat([label, -1], [len(extreme), rows]))
            assert tuned.threshold - middle < (4 if skewed else 1.1) * (clean - middle)
            assert (tuned.predict(extreme) == (label == -1)).all()


@both_defaults
@pytest.mark.parametrize(("count", "why"), [(1, "fewer than 5"), (12, "would flag")])
def test_middling_labelled_anomalies_cause_no_flood(kind, count, why):
    labels = np.repeat([1, 0], [count, 10_000 - count])
    model = tune_in_parts(fitted(kind), normal(10_000, 1), labels)
    assert why in model.tuning.note and model.predict(normal(20_000, 2)).mean() < 0.003


@both_defaults
@pytest.mark.parametrize("confirmed", [3, 20])
def test_confirming_only_the_worst_alerts_neither_floods_nor_blinds(kind, confirmed):
    rows = np.r_[moved(confirmed, 2, 60), moved(6, 3, 12), normal(20_000, 1)]
    model = tune_in_parts(fitted(kind), rows, np.repeat([1, -1], [confirmed, 20_006]))
    assert model.predict(normal(20_000, 4)).mean() < 0.003
    assert model.predict(moved(50, 5, -8, feature=3)).all()


@pytest.mark.parametrize("clump", [100, 140, 1100])
def test_a_clump_of_nearly_equal_scores_does_not_make_every_score_likely(clump):
    rng = np.random.default_rng(0)
    scores = np.r_[rng.exponential(size=14_000), np.log(28_000 / clump) + rng.exponential(0.002, clump)]
    _, tail = choose_threshold(validation_scores_of(scores, np.zeros(len(scores))).ranking(), Policy())
    assert tail.chance(np.array(60.0)) < 1e-6


def test_alerts_labelled_normal_go_quiet_and_confirmed_ones_do_not():
    rows = np.r_[moved(10, 2, 60), moved(10, 3, 12), normal(20_000, 1)]
    model = tune_in_parts(fitted("gaussian"), rows, np.repeat([1, 0, -1], [10, 10, 20_000]))
    assert model.predict(rows[:20]).tolist() == [True] * 10 + [False] * 10


def test_refuses_what_cannot_be_tuned():
    with pytest.raises(DetectorError, match="no normal validation rows"):
        Gaussian().fit([1, 2]).tune([9, np.nan], [1, 0])
    with pytest.raises(SettingError, match="between 0 and 1"):
        Policy(alert_rate=5)
