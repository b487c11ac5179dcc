import numpy as np
import pytest

from oddlot.detectors import IQR
from oddlot.detectors.errors import SettingError


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_tukeys_fences_by_hand(seed):
    rng = np.random.default_rng(seed)
    train, rows = rng.lognormal(size=(101 + seed, 3)), rng.normal(1, 3, (200, 3))
    train[rng.random(train.shape) < 0.1] = np.nan
    lower, upper = np.nanpercentile(train, [25, 75], axis=0)
    expected = [max(0, *((lower - row) / (upper - lower)), *((row - upper) / (upper - lower))) for row in rows]
    np.testing.assert_allclose(IQR().fit(train).score(rows), expected, atol=1e-9)


def test_a_value_on_the_fence_is_inside_it():
    train = np.arange(1.0, 10.0)  # quartiles 3 and 7
    assert IQR().fit(train).predict([-3.01, -3, 13, 13.01]).tolist() == [True, False, False, True]
    assert IQR(factor=3).fit(train).predict([19, 19.01]).tolist() == [False, True]


def test_equal_quartiles_leave_room_for_the_other_training_values():
    assert IQR().fit([5.0] * 16 + [4, 4, 6, 6]).predict([5, 5.5, 50]).tolist() == [False, False, True]


def test_a_factor_must_be_positive():
    with pytest.raises(SettingError, match="above 0"):
        IQR(factor=0)
