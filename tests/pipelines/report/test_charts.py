import numpy as np
import pytest

from oddlot.pipelines.report.cache import as_json
from oddlot.pipelines.report.charts import ScoreScale, coordinates
from oddlot.pipelines.report.model.fits import fit_hint, numeric_fit
from support.reports import layer

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=8000)


@pytest.mark.parametrize("seed", range(20))
def test_the_score_axis_keeps_order_and_its_ticks_tell_the_truth(seed):
    rng = np.random.default_rng(seed)
    scores = np.sort(rng.normal() * 100 + rng.standard_cauchy(200) * 10.0 ** rng.integers(-2, 4))
    scale = ScoreScale.covering(np.append(scores, np.inf), scores[100], scores[190])
    placed, axis = scale.place([*scores, np.inf]), scale.axis("score")
    assert (np.diff(placed) > 0).all() and axis.limits[0] < placed[0] and placed[-1] < axis.limits[1]
    *ticks, top = axis.ticks
    assert top[1] == "∞" and len(ticks) >= 3
    for place, text in ticks:
        assert scale.centre + scale.unit * np.sinh(place) == pytest.approx(
            float(text.replace(",", "")), abs=scale.unit * np.cosh(place) * 0.01
        )


def test_coordinates_keep_small_differences_between_large_numbers():
    assert coordinates([1e9 + 0.25, 1e9 + 0.5, np.nan, np.inf]) == [1e9 + 0.25, 1e9 + 0.5, None, None]


@pytest.mark.parametrize(
    ("values", "opening"),
    [
        (np.exp(NORMAL), "Skewed to the right"),
        (-np.exp(NORMAL), "Skewed to the left"),
        (NORMAL + 8 * (np.arange(8000) % 2), "Not bell-shaped"),
        (NORMAL + 7 * (np.arange(8000) < 60), "Heavy tails"),
        (np.sign(NORMAL), "Only 2 distinct"),
        (np.ones(100), "Constant"),
    ],
)
def test_a_poor_fit_gets_the_hint_for_its_fault(values, opening):
    assert fit_hint(values, values.mean(), values.std()).startswith(opening)


@pytest.mark.parametrize("values", [NORMAL, NORMAL[:40], np.round(NORMAL * 2.5)])
def test_a_good_fit_gets_no_hint_though_its_rows_are_few_or_rounded(values):
    assert fit_hint(values, values.mean(), values.std()) is None


@pytest.mark.parametrize("values", [NORMAL, np.round(NORMAL * 3), 1e12 + NORMAL, NORMAL * 1e-9])
def test_the_curve_lies_on_the_histogram_of_gaussian_values(values):
    chart = numeric_fit("x", values, "none", values.mean(), values.var()).before
    bars, curve = layer(chart, "histogram"), layer(chart, "curve")
    middles = (np.array(bars["left"]) + bars["right"]) / 2
    assert bars["top"] == pytest.approx(np.interp(middles, curve["x"], curve["y"]), abs=0.012)


@pytest.mark.parametrize("values", [np.zeros(50), np.array([5.0]), np.append(np.zeros(999), 1e100)])
def test_degenerate_values_still_give_a_small_histogram(values):
    fit = numeric_fit("x", values, "none", values.mean(), values.var())
    assert sum(layer(fit.before, "histogram")["top"]) == pytest.approx(1, abs=0.01)
    assert len(as_json(fit)) < 10_000
