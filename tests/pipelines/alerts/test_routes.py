"""Which destination hears what, and when."""

import json
from contextlib import ExitStack

import pytest

from oddlot.pipelines.alerts.destinations import destinations
from oddlot.pipelines.cli.commands.alerts import alerts
from oddlot.pipelines.config.loading import parse_config
from oddlot.pipelines.triage.incidents import act_on
from oddlot.warehouse.errors import OddlotError
from support.alerts import intercepted, land_incident, tick
from support.commands import invoke
from support.webhooks import webhook

pytestmark = pytest.mark.slow


@pytest.fixture
def route(site, monkeypatch):
    """Adds a route to a new loopback server, which takes JSON and is told of ends."""

    def add(variable, **settings):
        server = servers.enter_context(webhook())
        monkeypatch.setenv(variable, server.url)
        site.top.setdefault("alerts", []).append({"url_env": variable, "format": "json", "resolved": True} | settings)
        site.configure()
        return server

    with ExitStack() as servers:
        yield add


def heard(server):
    return [e["type"] for message in server.messages for e in message["events"] if e["type"] != "validation"]


def act(site, action):
    with site.open() as session:
        act_on(session, action, list(session.view.state.incidents), None)


def test_a_failing_destination_stays_owed_and_the_other_hears_once(site, route):
    down, up = route("DOWN"), route("UP")
    land_incident(site.land_days(7), 7)
    down.failures = [400, 400]
    (remark,) = tick(site)
    assert "DOWN" in remark
    assert (heard(down), heard(up)) == ([], ["incident"])
    tick(site)
    assert tick(site) == tick(site) == []
    assert down.messages == up.messages
    assert heard(up) == ["incident"]


def test_an_end_and_a_return_are_told_to_those_who_take_them(site, route):
    told, plain = route("TOLD"), route("PLAIN", resolved=None)
    land_incident(site.land_days(7), 7)
    tick(site)
    tick(site.land_days([7]))
    tick(site)
    assert heard(told) == ["incident", "resolved"]
    land_incident(site, 7)
    tick(site)
    tick(site)
    assert (heard(told), heard(plain)) == (["incident", "resolved", "incident"], ["incident"])
    assert len({message["events"][0]["incident_id"] for message in told.messages}) == 1


def test_an_incident_whose_id_moves_ends_once_under_the_id_that_was_told(site, route):
    server = route("HOOK")
    site.land_days(12)
    for day in (12, 13):
        land_incident(site, day)
    tick(site)
    tick(site.land_days([12]))
    assert heard(server) == ["incident"]
    tick(site.land_days([13]))
    assert heard(server) == ["incident", "resolved"]
    assert len({message["events"][0]["incident_id"] for message in server.messages}) == 1


def test_one_that_was_down_until_the_repair_hears_only_of_the_end(site, route):
    server = route("HOOK")
    land_incident(site.land_days(7), 7)
    server.failures = [400]
    tick(site)
    tick(site.land_days([7]))
    assert heard(server) == ["resolved"]


def test_a_destination_added_later_hears_nothing_of_an_old_incident(site, route):
    land_incident(site.land_days(7), 7)
    tick(site)
    late = route("LATE")
    tick(site)
    tick(site.land_days([7]))
    assert late.messages == []
    land_incident(site.land_days([8]), 9)
    tick(site)
    assert heard(late) == ["incident"]


def test_a_webhook_that_is_first_set_weeks_later_gets_no_backlog(site, monkeypatch):
    land_incident(site.land_days(7), 7)
    tick(site)
    tick(site.land_days(range(8, 16)))
    with webhook() as server:
        monkeypatch.setenv("ODDLOT_WEBHOOK_URL", server.url)
        tick(site)
    assert site.value("SELECT count(*) FROM incidents WHERE status = 'open'") == 1
    assert server.messages == []


def test_an_incident_is_sent_to_a_higher_route_when_it_rises_to_it(site, route):
    chat, pager = route("CHAT"), route("PAGER", min_severity="high")
    land_incident(site.land_days(12), 12, slice(20), float("nan"))
    tick(site)
    assert (heard(chat), heard(pager)) == (["incident"], [])
    land_incident(site, 13, slice(150), float("nan"))
    tick(site)
    tick(site)
    assert site.column("SELECT severity FROM incidents") == ["high"]
    assert (heard(chat), heard(pager)) == (["incident"], ["incident"])


@pytest.mark.parametrize("how", ["dismiss", "mute"])
def test_a_dismissed_or_muted_incident_is_not_sent(site, route, how):
    server = route("HOOK")
    land_incident(site.land_days(7), 7)
    if how == "mute":
        site.configure(mute=[{"column": "x"}])
    else:
        server.failures = [400]
        tick(site)
        act(site, "dismiss")
    tick(site)
    tick(site.land_days([7]))
    assert server.messages == []


def test_pagerduty_has_an_alert_for_each_incident_while_it_is_active(site, monkeypatch):
    monkeypatch.setenv("PAGER", "pagerduty://routingkey@apikey")
    site.top["alerts"] = {"url_env": "PAGER"}
    site.configure()
    site.land_days(11)
    for day in (7, 10):
        land_incident(site, day)
    with intercepted() as taken:
        tick(site)
        for action in ("dismiss", "reopen", "resolve"):
            act(site, action)
            tick(site)
    keys = [f"oddlot/m/{name}" for name in site.column("SELECT incident_id FROM incidents ORDER BY started_at")]
    assert len(keys) == 2
    assert [(event["event_action"], event["dedup_key"]) for _, event in taken] == [
        (action, key) for action in ("trigger", "resolve") * 2 for key in keys
    ]


def config_with(*routes):
    monitors = {name: {"source": "a", "time": "t"} for name in ("pay_eu", "pay_us", "orders")}
    return parse_config({"monitors": monitors, "alerts": list(routes)}, "oddlot.yaml")


def test_routes_pick_monitors_by_name_or_pattern():
    config = config_with(
        {"url_env": "A", "monitors": "pay_*", "min_severity": "high"},
        {"url_env": "A", "monitors": ["pay_us"], "min_severity": "medium"},
        {"url_env": "ODDLOT_WEBHOOK_URL", "format": "json", "monitors": "orders"},
    )
    assert [[(to.url_env, to.min_severity) for to in destinations(config, m)] for m in config.monitors.values()] == [
        [("A", "high")],
        [("A", "medium")],
        [("ODDLOT_WEBHOOK_URL", "low")],
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url_env": "A", "monitors": "order"}, "Did you mean `orders`"),
        ({"url_env": "mailto://me:s3cret@example.com"}, "name of an environment variable"),
        ({"url": "mailto://me:s3cret@example.com"}, "alerts.0.url is not a setting. Did you mean `url_env`"),
        ({"url_env": "A", "min_severity": "hihg"}, "Did you mean `high`"),
    ],
)
def test_a_bad_route_is_refused_without_showing_a_url(settings, message):
    with pytest.raises(OddlotError, match=message) as refusal:
        config_with(settings)
    assert "s3cret" not in str(refusal.value)


def test_a_test_message_goes_to_each_destination_and_a_failure_is_the_exit_code(site, route):
    good, bad = route("GOOD"), route("BAD", format="slack")
    listed = json.loads(invoke(alerts, "--config", site.config, "--format", "json").stdout)
    assert ([row["url_env"] for row in listed], good.messages) == (["GOOD", "BAD"], [])
    bad.failures = [404]
    done = site.command("alerts", "--test", "--format", "json")
    assert done.returncode == 1
    assert [row["test"] for row in json.loads(done.stdout)] == [
        "sent",
        "The webhook in BAD did not take the message (HTTP 404).",
    ]
    invoke(alerts, "--config", site.config, "--test", "--to", "BAD")
    assert good.messages == [{"monitor": "m", "events": [], "test": True}]
    assert "Nothing is wrong" in bad.messages[0]["text"]
