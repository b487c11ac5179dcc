import json

import numpy as np
import pytest

from oddlot.pipelines.cli.commands.export import export
from oddlot.pipelines.steps.validate.statistics_suite import load_great_expectations
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.projects import Site, day_rows, with_values

SHOPS = np.array(["a", "b", "c", "d"] * 50)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("suite")).land_days(20, shop=SHOPS)
    site.build()
    invoke(export, "suite", "--config", site.config, "--output", site.folder / "suite.json")
    with pytest.raises(OddlotError, match="exists"):
        invoke(export, "suite", "--config", site.config, "--output", site.folder / "suite.json")
    return json.loads((site.folder / "suite.json").read_text())


def failures(suite, rows):
    """As the docs run it, in a project that knows nothing of oddlot."""
    gx = load_great_expectations()
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("mine").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": rows.to_pandas()})
    results = batch.validate(gx.ExpectationSuite(**suite)).results
    assert len(results) > 10
    return {
        (each.expectation_config.type, each.expectation_config.kwargs.get("column"))
        for each in results
        if not each.success
    }


def test_a_sound_day_passes(suite):
    assert failures(suite, day_rows(30, shop=SHOPS)) == set()


@pytest.mark.parametrize(
    ("spoil", "failure"),
    [
        (lambda rows: rows.slice(0, 60), ("expect_table_row_count_to_be_between", None)),
        (lambda rows: rows.drop_columns("ts"), ("expect_table_columns_to_match_set", None)),
        (lambda rows: with_values(rows, "x", slice(40), np.nan), ("expect_column_values_to_not_be_null", "x")),
        (lambda rows: with_values(rows, "y", [3], 500), ("expect_column_max_to_be_between", "y")),
        (lambda rows: with_values(rows, "shop", slice(40), "z"), ("expect_column_values_to_be_in_set", "shop")),
        (lambda rows: with_values(rows, "id", [1, 2], 0), ("expect_column_values_to_be_unique", "id")),
    ],
)
def test_a_faulty_day_fails(suite, spoil, failure):
    assert failure in failures(suite, spoil(day_rows(30, shop=SHOPS)))


def test_a_young_monitor_says_that_it_has_no_ranges(site):
    site.land_days(3).build()
    with pytest.raises(OddlotError, match="no ranges yet"):
        invoke(export, "suite", "--config", site.config)
