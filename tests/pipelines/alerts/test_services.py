"""What each service is sent."""

import logging
import subprocess
import sys
from datetime import UTC
from html import unescape

import pytest
from markdown_it import MarkdownIt

from oddlot.pipelines.alerts.delivery import deliver
from oddlot.pipelines.alerts.destinations import Destination
from oddlot.pipelines.alerts.messages import Alert, Message
from oddlot.warehouse.errors import OddlotError
from support.alerts import intercepted
from support.mail import mail_server
from support.webhooks import webhook

MARKUP = "<b>x</b> *y* [z](http://a.example) <at>bo</at> <!channel> @everyone\r\nBcc: eve@example.com"
LINK = "https://reports.example.com/#incident=2f2f7e0744"
COMMAND = "oddlot explain 2f2f7e0744 --monitor pay_eu"


def alert(reason="amount is 100 times its usual level", *, is_resolved=False, severity="high"):
    fields = {
        "incident_id": "2f2f7e0744", "kind": "distribution", "severity": severity, "reason": reason, "row_count": 1487,
        "segment": "country=GB", "started_at": "2024-12-04T00:00:00+00:00", "ended_at": "2024-12-04T23:59:59+00:00",
    }  # fmt: skip
    return Alert("pay_eu", "2f2f7e0744", fields, is_resolved, "https://reports.example.com/", UTC)


@pytest.fixture
def send(monkeypatch):
    def send(url, *alerts, format="apprise"):
        monkeypatch.setenv("TO", url)
        deliver(Destination("TO", "TO", format, "low", True, True), Message("pay_eu", alerts))

    return send


def test_a_mail_gives_the_cause_the_size_and_the_way_to_it(send):
    with mail_server() as server:
        send(server.url, alert())
    (mail,) = server.messages
    assert mail["Subject"] == "oddlot: 1 new in pay_eu"
    assert mail.get_content().splitlines() == [
        "high, distribution: amount is 100 times its usual level",
        "1,487 rows, in country=GB, 2024-12-04 00:00 to 2024-12-04 23:59 UTC",
        COMMAND,
        LINK,
    ]


def test_users_text_is_no_tag_or_header_in_an_html_mail(send):
    with mail_server() as server:
        send(server.url + "&format=html", alert(MARKUP))
    (mail,) = server.messages
    html = mail.get_body(["html"]).get_content()
    assert "<b>" not in html
    assert " ".join(MARKUP.split()) in unescape(html).replace("\xa0", " ")
    assert (server.recipients, mail["Bcc"]) == (["oncall@example.com"], None)


def test_teams_gets_an_adaptive_card_in_which_users_text_is_no_markdown(send):
    with intercepted() as taken:
        send("workflows://teams.example.com/workflow/signature", alert(MARKUP))
    ((_, message),) = taken
    (attachment,) = message["attachments"]
    card = attachment["content"]
    assert (message["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert (card["type"], [block["type"] for block in card["body"]]) == ("AdaptiveCard", ["TextBlock", "TextBlock"])
    assert "entities" not in card["msteams"]
    tokens = [token for block in MarkdownIt().parse(card["body"][1]["text"]) for token in block.children or ()]
    assert [token.attrs for token in tokens if token.type not in ("text", "link_close")] == [{"href": LINK}]
    shown = "".join(token.content for token in tokens).replace("\u200b", "")
    assert " ".join(MARKUP.split()) in shown
    assert COMMAND in shown


def test_pagerduty_gets_events_of_its_api_v2(send):
    with intercepted() as taken:
        send("pagerduty://routingkey@apikey", alert("long " * 900))
        send("pagerduty://routingkey@apikey", alert(is_resolved=True))
    (url, trigger), (_, resolve) = taken
    assert url == "https://events.pagerduty.com/v2/enqueue"
    assert (trigger["event_action"], trigger["links"], "images" in trigger) == ("trigger", [{"href": LINK}], False)
    payload = trigger["payload"]
    assert (payload["severity"], payload["source"]) == ("critical", "pay_eu")
    assert len(payload["summary"]) <= 1024
    assert COMMAND in payload["summary"]
    assert resolve == {"routing_key": "routingkey", "event_action": "resolve", "dedup_key": trigger["dedup_key"]}


@pytest.mark.parametrize("url", ["slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", f"discord://{'1' * 18}/token"])
def test_users_text_mentions_nobody_in_a_chat(send, url):
    with intercepted(200) as taken:
        send(url, alert(MARKUP))
    ((_, message),) = taken
    assert "everyone" in str(message)
    assert [each for each in ("@everyone", "<!channel>", "](http") if each in str(message)] == []


def test_a_long_list_has_the_worst_first_and_says_how_many_more(send):
    with webhook() as server:
        send(server.url, *[alert(severity="low")] * 24, alert("the worst"), format="slack")
    lines = server.messages[0]["text"].splitlines()
    assert lines[:2] == ["oddlot: 25 new in pay_eu", "• high, distribution: the worst"]
    assert lines[-1] == "and 5 more: oddlot incidents --monitor pay_eu"


def test_a_refusal_is_retried_and_its_url_is_in_no_message_or_log(send, caplog):
    with webhook() as server, caplog.at_level(logging.DEBUG - 1):
        url = server.url.replace("http://", "json://")
        server.failures = [503] * 5
        with pytest.raises(OddlotError, match=r"^The service in TO did not take the message \(HTTP 503\).$"):
            send(url, alert())
        send(url, alert())
        with pytest.raises(OddlotError, match="no URL that Apprise knows") as refusal:
            send(server.url, alert())
    assert [message["type"] for message in server.messages] == ["failure"]
    assert "s3cret" not in caplog.text + str(refusal.value)


def test_apprise_is_loaded_only_to_send():
    code = "import sys, oddlot.pipelines.alerts.notify; sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
