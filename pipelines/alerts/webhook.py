"""Posts a message as plain JSON or in Slack's form."""

from html import escape
from math import isfinite
from typing import Any

from oddlot.pipelines.alerts.destinations import Destination
from oddlot.pipelines.alerts.messages import TEST_TEXT, Alert, Message
from oddlot.pipelines.alerts.private_logs import withheld_logs
from oddlot.warehouse.errors import OddlotError

TIMEOUT_SECONDS = 10
RETRIES = 3
# Slack cuts long messages.
SLACK_ALERTS = 20


def post(destination: Destination, message: Message) -> None:
    import requests
    from requests.adapters import HTTPAdapter, Retry

    body = _slack(message) if destination.format == "slack" else _plain(message)
    retry = Retry(
        RETRIES, allowed_methods=["POST"], status_forcelist=[429, 500, 502, 503, 504], backoff_factor=0.3,
        raise_on_status=False, retry_after_max=30,
    )  # fmt: skip
    failed = f"The webhook in {destination.url_env} did not take the message"
    with withheld_logs(), requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            reply = session.post(destination.url, json=body, timeout=TIMEOUT_SECONDS, allow_redirects=False)
        except (requests.RequestException, ValueError) as error:
            raise OddlotError(f"{failed} ({type(error).__name__}).") from None
    if not 200 <= reply.status_code < 300:
        raise OddlotError(f"{failed} (HTTP {reply.status_code}).")


def _plain(message: Message) -> dict[str, Any]:
    if not message.alerts:
        return {"monitor": message.monitor, "events": [], "test": True}
    return {"monitor": message.monitor, "events": [*map(_event, message.alerts), *message.validations]}


def _event(alert: Alert) -> dict[str, Any]:
    # JSON has no infinity.
    fields = {name: None if isinstance(v, float) and not isfinite(v) else v for name, v in alert.fields.items()}
    kind = "resolved" if alert.is_resolved else "incident"
    return fields | {"type": kind, "command": alert.command, "link": alert.link}


def _slack(message: Message) -> dict[str, Any]:
    lines = [
        f"• {alert.grade}: {alert.cause}\n   {alert.size}\n   {alert.link or alert.command}"
        for alert in message.worst_first[:SLACK_ALERTS]
    ]
    text = "\n".join([message.title, *(lines or [TEST_TEXT]), *message.rest_after(SLACK_ALERTS)])
    # Escaped and unformatted, users' text can neither mention anyone nor have Slack fetch a link.
    return {"text": escape(text, quote=False), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
