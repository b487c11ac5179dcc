import json
import shutil

import numpy as np
import pytest
import typer
import yaml

from oddlot.pipelines.cli.commands.incidents import incidents
from oddlot.pipelines.cli.commands.label import label
from oddlot.pipelines.cli.commands.run import run
from oddlot.pipelines.inspection.chronic import chronic_cause
from oddlot.warehouse.errors import OddlotError
from support.commands import invoke
from support.projects import Site, day_rows, key, with_values

pytestmark = pytest.mark.slow
SHOPS = np.array(["a", "b", "c", "d"] * 50)
NULLS, GROSS = key(9), key(11)


def land(site, day, *, nulls=False, gross=False):
    rows = day_rows(day, shop=SHOPS)
    rows = with_values(rows, "y", SHOPS == "b", np.nan) if nulls else rows
    site.land(f"{day:03}.parquet", with_values(rows, "x", slice(50, 55), 40) if gross else rows)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("triage"))
    for day in range(12):
        land(site, day, nulls=day == 9, gross=day == 11)
    site.build()
    return site


@pytest.fixture
def site(built, tmp_path):
    shutil.copytree(built.folder, tmp_path / "site")
    return Site(tmp_path / "site")


def statuses(site):
    return dict(site.rows("SELECT first_partition, status FROM incidents"))


def id_of(site, day):
    return site.value(f"SELECT incident_id FROM incidents WHERE first_partition = '{day}'")


def act(site, action, day, *options):
    invoke(incidents, action, id_of(site, day), *options, "--config", site.config)


def listed(site, *options):
    printed = invoke(incidents, *options, "--config", site.config, "--format", "json").stdout
    return [each["first_partition"] for each in json.loads(printed)]


def test_a_dismissed_incident_leaves_the_list_and_can_be_reopened(site):
    assert listed(site) == [GROSS, NULLS]
    act(site, "dismiss", NULLS)
    assert (listed(site), listed(site, "--all"), listed(site, "--status", "dismissed")) == (
        [GROSS],
        [GROSS, NULLS],
        [NULLS],
    )
    act(site, "reopen", NULLS)
    assert statuses(site) == {NULLS: "open", GROSS: "open"}


def test_one_bad_id_changes_nothing(site):
    with pytest.raises(OddlotError, match="no incident"):
        invoke(incidents, "dismiss", id_of(site, NULLS), "x' OR true --", "--config", site.config)
    assert set(statuses(site).values()) == {"open"}


def test_a_status_keeps_its_note_and_time_through_force_and_a_repair_that_moves_its_id(site):
    land(site, 12, gross=True)
    site.build()
    act(site, "ack", GROSS, "--note", "asked the vendor")
    query = "SELECT status, status_note, status_at FROM incidents WHERE status <> 'open'"
    said = site.rows(query)
    site.run(key(0), key(12), force=True)
    assert site.rows(query) == said
    land(site, 11)
    site.build()
    assert site.rows(query) == said and said[0][:2] == ("acknowledged", "asked the vendor")
    assert statuses(site) == {NULLS: "open", key(12): "acknowledged"}


def test_a_repair_resolves_an_incident_and_a_relapse_opens_it_again(site):
    before = id_of(site, NULLS)
    land(site, 9)
    site.build()
    assert site.rows(f"SELECT status, status_note, is_gone FROM incidents WHERE incident_id = '{before}'") == [
        ("resolved", "its data was repaired", True)
    ]
    land(site, 9, nulls=True)
    site.build()
    assert (id_of(site, NULLS), statuses(site)[NULLS]) == (before, "open")


def test_an_incident_that_a_setting_does_away_with_is_dropped(site):
    site.configure(tolerance=1000, threshold={"score": 1e9})
    site.build()
    assert GROSS not in statuses(site)


@pytest.mark.parametrize(("action", "status"), [("resolve", "open"), ("dismiss", "dismissed")])
def test_an_incident_that_goes_on_is_open_again_unless_it_was_dismissed(site, action, status):
    act(site, action, GROSS)
    land(site, 12, gross=True)
    active = site.build().incidents
    assert (statuses(site)[GROSS], len(active)) == (status, int(status == "open"))


@pytest.mark.parametrize(
    ("rule", "muted"),
    [
        ({"kind": "nulls"}, [NULLS]),
        ({"column": ["x"]}, [GROSS]),
        ({"column": "x", "kind": "nulls"}, []),
        ({"where": "shop=b"}, [NULLS]),
        ({"where": {"shop": "a"}}, []),
        ({"where": "x > 30 AND shop <> 'z'"}, [GROSS]),
        ({"until": key(10)}, [NULLS]),
    ],
)
def test_a_rule_mutes_what_meets_all_its_parts(site, rule, muted):
    site.configure(mute=[rule])
    site.build()
    assert [day for day, status in statuses(site).items() if status == "muted"] == muted


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "at least one"),
        ({"kind": "null"}, "Did you mean `nulls`"),
        ({"where": "x >; DROP TABLE raw"}, "not a SQL condition"),
        ({"where": "shopp = 'a'"}, "Did you mean `shop`"),
        ({"colum": "x"}, "Did you mean `column`"),
    ],
)
def test_a_bad_rule_is_refused(site, rule, message):
    site.configure(mute=[rule])
    with pytest.raises(OddlotError, match=message):
        site.build()


def test_a_muted_incident_does_not_fail_the_run_until_it_is_reopened(site):
    site.configure(mute=[{"column": "x"}])
    land(site, 12, gross=True)
    run(config=site.config, fail_on_anomaly=True)
    act(site, "reopen", GROSS)
    land(site, 13, gross=True)
    with pytest.raises(typer.Exit) as stop:
        run(config=site.config, fail_on_anomaly=True)
    assert stop.value.exit_code == 3


def test_labelling_an_incident_normal_dismisses_it_and_spares_confirmed_rows(site):
    invoke(label, "anomalous", "--row", 11_000_051, "--config", site.config)
    invoke(label, "normal", "--incident", id_of(site, GROSS), "--config", site.config)
    site.build()
    assert statuses(site) == {NULLS: "open", GROSS: "dismissed"}
    assert site.rows("SELECT is_anomaly, count(*) FROM labels GROUP BY 1 ORDER BY 1") == [(False, 4), (True, 1)]


def test_an_excluded_period_is_not_learned_from_until_it_is_reopened(site):
    learned = (
        f"SELECT count(*) FROM lineage JOIN models USING (model_id) WHERE is_current AND partition_key = '{NULLS}'"
    )
    assert site.value(learned)
    act(site, "exclude", NULLS)
    site.build()
    assert (site.value(learned), statuses(site)[NULLS]) == (0, "acknowledged")
    act(site, "reopen", NULLS)
    site.build()
    assert site.value(learned)


def test_an_accepted_shift_is_normal_at_once_and_stays_on_record(site):
    for day in range(13, 16):
        site.land(f"{day:03}.parquet", day_rows(day, shop=SHOPS, y=day_rows(day)["y"].to_numpy() + 50))
    land(site, 12)
    site.build()
    act(site, "accept", key(13))
    site.build()
    assert site.value(f"SELECT anomalies FROM partitions WHERE partition_key = '{key(15)}'") < 5
    assert statuses(site) == {NULLS: "open", GROSS: "open", key(13): "dismissed"}


def test_a_monitor_that_is_red_most_days_names_the_cause_and_the_rule_that_mends_it(site):
    def cause():
        site.build()
        with site.open() as session:
            return chronic_cause(session.view)

    assert cause() is None
    site.configure(expectations=[{"type": "expect_column_values_to_be_between", "column": "y", "max_value": 1}])
    chronic = cause()
    assert chronic.sentence == "12 of the last 12 days have an incident, 12 of them about the column y."
    site.configure(**yaml.safe_load(chronic.rule))
    assert cause() is None
