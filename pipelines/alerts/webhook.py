"""Posts announcements as plain JSON or in Slack's form. The URL is a secret, and is in no message."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from html import escape
from math import isfinite
from typing import Any

from oddlot.pipelines.config.monitor import Monitor
from oddlot.warehouse.errors import OddlotError

Event = Mapping[str, Any]

TIMEOUT_SECONDS = 10
RETRIES = 3
URL_LOGGERS = ("urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager", "urllib3.util.retry")
# Slack cuts long messages.
SLACK_LINES = 20


def deliver(url: str, monitor: Monitor, events: Sequence[Event]) -> None:
    import requests
    from requests.adapters import HTTPAdapter, Retry

    body = _slack(monitor.name, events) if monitor.webhook.format == "slack" else _plain(monitor.name, events)
    retry = Retry(
        RETRIES, allowed_methods=["POST"], status_forcelist=[429, 500, 502, 503, 504], backoff_factor=0.3,
        raise_on_status=False, retry_after_max=30,
    )  # fmt: skip
    failed = f"The webhook in {monitor.webhook.url_env} did not take the message"
    with _unlogged(), requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            status = session.post(url, json=body, timeout=TIMEOUT_SECONDS, allow_redirects=False).status_code
        except (requests.RequestException, ValueError) as error:
            raise OddlotError(f"{failed} ({type(error).__name__}).") from None
    if not 200 <= status < 300:
        raise OddlotError(f"{failed} (HTTP {status}).")


@contextmanager
def _unlogged() -> Iterator[None]:
    """urllib3 logs the path of each request and retry, and a webhook's path is its secret."""
    thread = threading.get_ident()

    def is_from_elsewhere(_: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    with ExitStack() as stack:
        for logger in map(logging.getLogger, URL_LOGGERS):
            logger.addFilter(is_from_elsewhere)
            stack.callback(logger.removeFilter, is_from_elsewhere)
        yield


def _plain(monitor: str, events: Sequence[Event]) -> dict[str, Any]:
    # JSON has no infinity.
    finite = [{name: None if isinstance(v, float) and not isfinite(v) else v for name, v in e.items()} for e in events]
    return {"monitor": monitor, "events": finite}


def _slack(monitor: str, events: Sequence[Event]) -> dict[str, Any]:
    # Each failed validation is also an incident.
    events = [event for event in events if event["type"] == "incident"]
    lines = [f"oddlot: {len(events)} new in {monitor}", *map(_line, events[:SLACK_LINES])]
    if len(events) > SLACK_LINES:
        lines.append(f"and {len(events) - SLACK_LINES} more")
    # Escaped and unformatted, users' text can neither mention anyone nor have Slack fetch a link.
    return {
        "text": escape("\n".join(lines), quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _line(event: Event) -> str:
    where = f" in {event['segment']}" if event["segment"] else ""
    grade = f"{event['severity']}, {event['kind']}: " if "severity" in event else ""
    return f"• {grade}{event['reason']} (incident {event['incident_id']}{where}, from {event['started_at']})"
