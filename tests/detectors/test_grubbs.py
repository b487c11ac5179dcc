import numpy as np
import pytest

from oddlot.detectors import Grubbs
from oddlot.detectors.errors import SettingError
from support.shared import shared_path


@pytest.mark.parametrize(("side", "critical"), [("both", 2.127), ("upper", 2.032)])
def test_fitted_on_the_uranium_sample_it_repeats_the_published_test(side, critical):
    sample = np.loadtxt(shared_path("data/reference/grubbs_uranium.csv"), skiprows=1)
    model = Grubbs(side=side).fit(sample)
    assert model.score(sample).max() == pytest.approx(2.4688, abs=1e-4)
    assert model.threshold == pytest.approx(critical, abs=1e-3)
    assert sample[model.predict(sample)].tolist() == [sample.max()]


def test_several_features_give_the_mahalanobis_distance():
    rng = np.random.default_rng(0)
    train, rows = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 3)), rng.normal(size=(20, 3))
    inverse = np.linalg.inv(np.cov(train.T))
    expected = [(gap @ inverse @ gap) ** 0.5 for gap in rows - train.mean(axis=0)]
    np.testing.assert_allclose(Grubbs().fit(train).score(rows), expected)


def test_one_side_ignores_the_other_but_not_infinity():
    train = np.random.default_rng(1).normal(size=(100, 2))
    model, rows = Grubbs(side="lower").fit(train), np.array([[0, -9], [9, 0], [np.inf, 0]])
    assert model.predict(rows).tolist() == [True, False, True]
    assert model.score(rows)[0] == pytest.approx((train[:, 1].mean() + 9) / train[:, 1].std(ddof=1))


def test_a_misspelt_side_is_refused():
    with pytest.raises(SettingError, match="'upper'"):
        Grubbs(side="uper")
