import numpy as np
import pytest

from oddlot.detectors import Gaussian
from oddlot.detectors.core.inputs import as_batch
from support.streams import timed


def trained(rows, labels=None, **settings):
    return Gaussian(trim=True, **settings).fit(rows, labels).parameters()["count"][0].as_py()


@pytest.mark.parametrize("extreme", [1, 30, 750])
def test_extreme_rows_are_trimmed_unless_labelled_normal(extreme):
    values = np.r_[np.random.default_rng(0).normal(size=5000), np.linspace(20, 900, extreme)]
    assert (trained(values), trained(values, np.zeros(len(values)))) == (5000, 5000 + extreme)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.standard_t(3, 8000),
        lambda rng: rng.lognormal(0, 1.5, 8000),
        lambda rng: rng.random(8000) < 0.01,
        lambda rng: rng.poisson(0.1, 8000),
    ],
)
def test_heavy_tails_and_sparse_counts_are_kept(draw):
    assert trained(draw(np.random.default_rng(0))) >= 7997


def test_a_far_cluster_is_normal_if_it_recurs_and_an_incident_if_it_came_once():
    values = np.random.default_rng(0).normal(size=4000)
    values[:400] += 50
    assert trained(timed(value=values), time="at") == 3600
    assert trained(timed(value=np.random.default_rng(1).permutation(values)), time="at") == 4000


def test_a_summary_key_covers_only_the_fences_that_cut():
    narrow, wide = (
        Gaussian(trim=True).prepare(as_batch(np.random.default_rng(0).normal(0, spread, 2000))) for spread in (1, 3)
    )
    assert narrow.summary_key({"x0": (-3, 3)}) == wide.summary_key({"x0": (-3, 3)}) == wide.summary_key({})
    assert len({narrow.summary_key({"x0": (-3, 99)}), wide.summary_key({"x0": (-3, 99)}), wide.summary_key({})}) == 3
