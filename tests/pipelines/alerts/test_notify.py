from datetime import date, timedelta

import pyarrow as pa
import pytest

from support.alerts import land_incident, tick
from support.projects import day_rows, key, with_values
from support.webhooks import webhook

pytestmark = pytest.mark.slow


@pytest.fixture
def hook(monkeypatch):
    with webhook() as server:
        monkeypatch.setenv("ODDLOT_WEBHOOK_URL", server.url)
        yield server


def sent(hook):
    """For each message, the partition of each of its incidents."""
    return [[e["partition_key"] for e in message["events"] if e["type"] == "incident"] for message in hook.messages]


def test_an_incident_is_sent_once_even_after_a_repair(site, hook):
    land_incident(site.land_days(7), 7)
    tick(site)
    land_incident(site, 7, slice(49, 56))
    tick(site)
    (message,) = hook.messages
    (event,) = (each for each in message["events"] if each["type"] == "incident")
    assert (message["monitor"], event["type"], event["row_count"]) == ("m", "incident", 5)
    assert event["reason"].startswith("x ") and " 30" in event["reason"]


def test_a_blocked_partition_is_sent_as_an_incident_and_as_a_failed_validation(site, hook):
    site.land_days(7).land("007.parquet", day_rows(7, y=None))
    tick(site)
    incident, validation = hook.messages[0]["events"]
    assert (incident["type"], incident["kind"], incident["column_names"]) == ("incident", "schema", ["y"])
    assert (validation["type"], validation["partition_key"], validation["outcome"]) == ("validation", key(7), "blocked")


def test_a_missing_day_and_a_late_one_are_sent(site, hook):
    first = date(2025, 6, 12) - timedelta(days=20)
    tick(site.land_days([day for day in range(19) if day != 14], first=first))
    assert sent(hook) == [[key(14, first), key(19, first)]]


def test_an_incident_is_owed_until_a_run_has_the_url(site, hook, monkeypatch):
    land_incident(site.land_days(7), 7)
    with monkeypatch.context() as patch:
        patch.delenv("ODDLOT_WEBHOOK_URL")
        tick(site)
    tick(site)
    tick(site)
    assert sent(hook) == [[key(7)]]


def test_gross_rows_that_come_nine_hours_late_are_sent_once(site, hook):
    site.configure(partition="hour", train=8, validate=4)
    days = pa.concat_tables(day_rows(day, count=2400) for day in range(2))
    site.land("days.parquet", days)
    tick(site)
    hook.messages.clear()
    late = days.slice(3830, 4)
    site.land("late.parquet", with_values(with_values(late, "x", slice(None), 80), "id", slice(None), range(-4, 0)))
    tick(site)
    tick(site)
    assert sent(hook) == [[f"{key(1)}-14:00"]]


def test_a_change_from_weeks_to_days_sends_no_old_incident(site, hook):
    site.configure(partition="week")
    site.land_days(63)
    for day in (45, 52, 60):
        land_incident(site, day)
    tick(site)
    hook.messages.clear()
    site.configure(partition="day")
    tick(site)
    assert site.value("SELECT count(*) FROM incidents") >= 3
    assert hook.messages == []
    land_incident(site, 63)
    tick(site)
    assert sent(hook) == [[key(63)]]


def test_an_incident_that_lasts_is_sent_once_even_if_its_first_day_is_repaired(site, hook):
    site.land_days(12)
    for day in (12, 13):
        land_incident(site, day)
        tick(site)
    land_incident(site.land_days([12]), 14)
    tick(site)
    assert site.rows("SELECT first_partition, last_partition FROM incidents") == [(key(13), key(14))]
    assert sent(hook) == [[key(12)]]


def test_a_failure_is_retried_at_once_and_then_by_the_next_run(site, hook):
    land_incident(site.land_days(7), 7)
    hook.failures = [503] * 5
    (remark,) = tick(site)
    assert "HTTP 503" in remark
    assert "s3cret" not in remark
    assert tick(site) == tick(site) == []
    assert len(hook.messages) == 1


def test_old_history_sends_nothing(site, hook):
    site.land_days(30)
    for day in (8, 12, 16):
        land_incident(site, day)
    tick(site, key(0), key(20))
    tick(site)
    assert site.value("SELECT count(*) FROM incidents") >= 3
    assert hook.messages == []


def test_what_happened_during_downtime_is_sent_in_one_message(site, hook):
    tick(site.land_days(8))
    site.land_days(range(8, 30))
    for day in (9, 20):
        land_incident(site, day)
    tick(site)
    assert sent(hook) == [[key(9), key(20)]]


def test_slack_text_cannot_mention_anyone(site, hook):
    site.configure(webhook={"format": "slack"})
    for day in range(7):
        rows = with_values(day_rows(day), "x", [5], 30 * (day == 6))
        site.land(f"{day}.parquet", rows.rename_columns({"x": "<!channel>"}))
    tick(site)
    assert "&lt;!channel&gt; is 30" in hook.messages[0]["text"]


@pytest.mark.parametrize(("detector", "count"), [("gaussian", 100_000), ("auto", 10_000)])
def test_a_month_of_clean_data_gives_at_most_one_incident(site, detector, count):
    site.configure(detector=detector, train=7, validate=3, retrain_every=7)
    site.land_days(40, count=count).build()
    assert site.value("SELECT avg(is_anomaly::INT) FROM scores") == pytest.approx(0.001, rel=0.5)
    assert (
        site.value("SELECT count(*) FROM incidents")
        + site.value("SELECT count_if(validation <> 'passed') FROM partitions")
        <= 1
    )


def test_a_keyed_day_that_is_delivered_again_twice_over_is_news(site, hook):
    tick(site.land_days(20))
    site.land("010.parquet", pa.concat_tables([day_rows(10)] * 2))
    tick(site)
    assert sent(hook) == [[key(10)]]
