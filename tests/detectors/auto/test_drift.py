import numpy as np
import pytest

from oddlot.detectors.core.inputs import as_batch
from oddlot.detectors.kinds import build_detector, load_model
from support.streams import in_batches, timed

HOUR, DAY = 60, 1440
SHAPES = {
    "trend": lambda minutes: minutes / 120,
    "growth": lambda minutes: 200 * 1.03 ** (minutes / DAY),
    "wandering": lambda minutes: 15 * np.sin(minutes / DAY / 2.7) + 9 * np.sin(minutes / DAY / 1.7),
    "daily": lambda minutes: 40 * np.sin(minutes // HOUR * np.pi / 12),
    "weekly": lambda minutes: 80.0 * (minutes // DAY % 7 >= 5),
    "all": lambda minutes: sum(SHAPES[name](minutes) for name in ("trend", "daily", "weekly")),
}


def series(shape, spike=0):
    """42 days of a row every 20 minutes; the spike is on every 50th row of the last week."""
    minutes = np.arange(0, 42 * DAY, 20)
    odd = (minutes >= 35 * DAY) & (np.arange(len(minutes)) % 50 == 0)
    values = 500 + SHAPES[shape](minutes) + np.random.default_rng(0).normal(0, 2, len(minutes)) + spike * odd
    return timed(minutes, level=values), minutes // DAY, odd


def fitted(table, days, **options):
    model = build_detector("auto", options, time="at").fit(table.filter(days < 28))
    return model.tune(table.filter((days >= 28) & (days < 35)))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_pattern_is_normal_and_a_step_off_it_is_not(shape):
    table, days, odd = series(shape, spike=-50)
    flagged = fitted(table, days).predict(table)
    assert flagged[odd].all() and flagged[(days >= 35) & ~odd].mean() < 0.02


def test_without_adapting_a_step_off_the_pattern_is_missed():
    table, days, odd = series("daily", spike=-35)
    assert fitted(table, days, adapt=False).predict(table)[odd].mean() < 0.6


@pytest.mark.parametrize("shape", ["daily", "weekly"])
def test_a_cycle_needs_no_past(shape):
    assert not fitted(*series(shape)[:2]).memory


def test_a_level_rests_on_the_past_alone_in_any_order():
    table, days, _ = series("wandering")
    model = load_model(fitted(table, days).dump())
    whole = model.score(table)
    np.testing.assert_array_equal(np.concatenate([*map(model.score_batch, in_batches(model, table, 101))]), whole)
    order = np.random.default_rng(0).permutation(len(table))
    np.testing.assert_array_equal(model.score_batch(as_batch(table).take(order)), whole[order])
