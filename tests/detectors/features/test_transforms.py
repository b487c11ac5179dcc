import numpy as np
import pytest

from oddlot.detectors import Gaussian
from oddlot.detectors.errors import SettingError
from oddlot.detectors.features.transforms import apply_transform, parse_transform


def chosen(values, transform="auto"):
    return Gaussian(transform=transform).fit(values).parameters()["transform"][0].as_py()


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("none", lambda x: x),
        ("log(x + 1)", np.log1p),
        ("sqrt(x)", np.sqrt),
        ("(x + 2)^0.25", lambda x: (x + 2) ** 0.25),
    ],
)
def test_a_name_is_its_formula(name, formula):
    values, transform = np.array([0.5, 3, 1e6]), parse_transform(name)
    np.testing.assert_allclose(apply_transform(name, values), formula(values))
    np.testing.assert_allclose(transform.invert(transform.apply(values)), values)
    assert transform.name == name


@pytest.mark.parametrize("name", ["log(x)", "log(x + 1)", "sqrt(x)"])
def test_values_outside_the_domain_stay_finite_and_in_order(name):
    assert (np.diff(apply_transform(name, [-1e6, -5, -1, 0, 1])) > 0).all()


def test_auto_follows_the_skew_and_not_the_outliers():
    rng = np.random.default_rng(0)
    assert chosen(np.r_[rng.normal(50, 5, 5000), [1e6] * 20]) == "none"
    assert chosen(rng.lognormal(3, 1, 5000)).startswith("log")
    assert chosen(rng.normal(10, 3, 5000) ** 2) == "sqrt(x)"


def test_a_named_log_is_shifted_only_if_the_data_need_it():
    assert [chosen(values, {"x0": "log"}) for values in ([1, 5], [0, 5], [-3, 5])] == [
        "log(x)",
        "log(x + 1)",
        "log(x + 10)",
    ]


def test_bad_transforms_are_refused():
    with pytest.raises(SettingError, match="Did you mean 'log'"):
        Gaussian(transform="logg")
    with pytest.raises(SettingError, match="not a numeric feature"):
        Gaussian(transform={"name": "log"}).fit({"name": ["a", "a"], "size": [1, 2]})
