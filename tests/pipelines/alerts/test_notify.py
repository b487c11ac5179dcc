import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from oddlot.pipelines.alerts.notify import notify
from support.logs import remarks
from support.projects import day_rows, key, with_values


@pytest.fixture
def hook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.failures.pop() if server.failures else 200
            server.messages += [body] * (status == 200)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.messages, server.failures = [], []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("ODDLOT_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/s3cret")
    yield server
    server.shutdown()
    server.server_close()


def tick(site, *dates):
    site.build(*dates)
    with site.open() as session, remarks() as said:
        notify(session.view, session.commit)
    return said


def land_incident(site, day, rows=slice(50, 55), value=30):
    site.land(f"{day:03}.parquet", with_values(day_rows(day), "x", rows, value))


def test_an_incident_is_sent_once_even_after_a_repair(site, hook):
    land_incident(site.land_days(7), 7)
    tick(site)
    land_incident(site, 7, slice(49, 56))
    tick(site)
    (message,) = hook.messages
    (event,) = message["events"]
    assert (message["monitor"], event["type"], event["row_count"]) == ("m", "incident", 5)
    assert event["reason"].startswith("x is 30")


def test_a_failed_validation_is_sent(site, hook):
    site.land_days(7).land("007.parquet", day_rows(7, y=None))
    tick(site)
    assert [(e["type"], e["partition_key"], e["outcome"]) for e in hook.messages[0]["events"]] == [
        ("validation", key(7), "blocked")
    ]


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
    assert [[event["partition_key"] for event in message["events"]] for message in hook.messages] == [[key(9), key(20)]]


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
