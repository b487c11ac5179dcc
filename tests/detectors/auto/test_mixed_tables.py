import re

import numpy as np
import pyarrow as pa
import pytest

from oddlot.detectors.kinds import build_detector, load_model
from support.stages import fit_in_parts, tune_in_parts
from support.streams import timed

DAY = 1440


def monitor(train, validation, **settings):
    return tune_in_parts(fit_in_parts(build_detector("auto", {}, time="at", **settings), train), validation)


def spread_over(days, rows, seed):
    return np.sort(np.random.default_rng(seed).integers(0, days * DAY, rows))


def orders(rows, seed, products=30):
    """One product in a hundred rows is sold by the ten thousand."""
    rng = np.random.default_rng(seed)
    bulk = rng.random(rows) < 0.01
    product = np.where(bulk, "screws", rng.integers(0, products, rows).astype(str))
    quantity = np.where(bulk, rng.normal(10_000, 800, rows).round(), rng.integers(1, 6, rows))
    return timed(spread_over(28, rows, seed), product=product, quantity=quantity)


@pytest.mark.parametrize("products", [30, 3000])
def test_a_small_group_that_is_there_every_day_is_normal(products):
    model, rows = monitor(orders(14_000, 0, products), orders(3500, 1, products)), orders(10_000, 2, products)
    assert model.predict(rows)[rows["quantity"].to_numpy() > 5].mean() < 0.05
    swapped = timed([0, 0], product=["7", "screws"], quantity=[10_000.0, 2.0])
    assert model.predict(swapped).all()
    assert re.fullmatch(r"quantity is 2 \(usually [\d,]+ to [\d,]+ for product 'screws'\)", model.explain(swapped)[1])


def test_a_price_is_judged_given_one_of_thousands_of_products():
    prices = np.random.default_rng(9).lognormal(2, 1, 2000)

    def sales(rows, seed):
        rng = np.random.default_rng(seed)
        product = rng.integers(0, 2000, rows)
        return timed(spread_over(28, rows, seed), product_id=product, price=prices[product] * rng.normal(1, 0.03, rows))

    model = build_detector("auto", {}, time="at").fit(sales(30_000, 0)).tune(sales(7000, 1))
    rows = sales(2000, 2)
    tripled = rows.set_column(2, "price", pa.array(3 * rows["price"].to_numpy()))
    assert model.predict(rows).mean() < 0.005 and load_model(model.dump()).predict(tripled).mean() > 0.95


def shops(rows, seed):
    rng = np.random.default_rng(seed)
    return timed(
        spread_over(28, rows, seed),
        shop=rng.choice(["north", "south"], rows),
        status_code=rng.choice([200, 301, 404], rows, p=[0.9, 0.05, 0.05]),
        items=rng.poisson(2, rows) + 1,
        refund=np.where(rng.random(rows) < 0.05, rng.normal(18, 3, rows).round(2), 0),
        amount=rng.lognormal(3, 1, rows).round(2),
    )


USUAL = {"shop": "north", "status_code": 200, "items": 3, "refund": 0.0, "amount": 20.0}


def changed(*changes):
    return timed(**{name: [change.get(name, value) for change in changes] for name, value in USUAL.items()})


@pytest.fixture(scope="module")
def by_shop():
    return monitor(shops(8000, 0), shops(4000, 1), segment=["shop"])


@pytest.fixture(scope="module")
def plain():
    return monitor(shops(8000, 0), shops(4000, 1))


def test_a_segment_does_not_hide_a_new_one(by_shop):
    assert by_shop.predict(changed({}, {"shop": "west"})).tolist() == [False, True]
    assert by_shop.explain(changed({"shop": "west"}))[0].startswith("shop is 'west' (never seen in training)")


def test_a_code_is_a_category_and_a_usual_refund_is_normal(plain):
    rows = changed({"status_code": 404}, {"status_code": 302}, {"refund": 18.0}, {"refund": 180.0})
    assert plain.predict(rows).tolist() == [False, True, False, True]


def test_a_reason_names_only_odd_values_and_ranges_that_rows_had(plain):
    items, amount, both = plain.explain(changed({"items": 40}, {"amount": 1e6}, {"items": 40, "amount": 1e9}))
    assert items == "items is 40 (usually 1 to 6)"
    ends = re.fullmatch(r"amount is 1,000,000 \(usually ([\d.]+) to ([\d.]+)\)", amount).groups()
    assert all(np.abs(shops(8000, 0)["amount"].to_numpy() - float(end)).min() < 0.051 for end in ends)
    assert sorted(part.split()[0] for part in both.split("; ")) == ["amount", "items"]


@pytest.mark.parametrize("draw", ["standard_normal", "lognormal", "standard_cauchy"])
@pytest.mark.parametrize("side", [1, -1])
def test_a_score_keeps_growing_and_stays_readable(draw, side):
    model = build_detector("auto", {}).fit(getattr(np.random.default_rng(0), draw)(size=5000))
    scores = model.score(side * np.geomspace(1e4, 1e12, 9))
    assert (np.diff(scores) > 0).all() and scores[-1] < 500


def test_numbers_categories_and_nulls_share_one_scale():
    """Each kind of value is met once in 200 rows."""
    rng, rare = np.random.default_rng(0), np.arange(20_000) % 200
    table = {
        "size": rng.normal(size=20_000),
        "kind": np.where(rare == 0, "b", "a"),
        "tip": np.where(rare == 1, np.nan, 1.0),
    }
    rows = {"size": [2.81, 0, 0], "kind": ["a", "b", "a"], "tip": [1, 1, np.nan]}
    assert build_detector("auto", {}).fit(table).score(rows) == pytest.approx([np.log(200)] * 3, abs=0.4)
