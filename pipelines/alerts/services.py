"""Sends a message through Apprise: email, Teams, PagerDuty and the like. Importing this loads Apprise."""

import logging
import re
from collections.abc import Sequence

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from apprise.conversion import text_to_markdown
from apprise.plugins.email import NotifyEmail
from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction

from oddlot.pipelines.alerts.destinations import Destination
from oddlot.pipelines.alerts.messages import TEST_TEXT, Message
from oddlot.pipelines.alerts.private_logs import withheld_logs
from oddlot.pipelines.alerts.webhook import RETRIES
from oddlot.warehouse.errors import OddlotError

SHOWN_ALERTS = 10
# Chat services find mentions and links even in what they call plain text: @everyone, <!channel>, [text](address).
CHAT_MARKUP = re.compile(r"[@<]|\](?=\()")
ZERO_WIDTH_SPACE = "\u200b"


def send(destination: Destination, message: Message) -> None:
    with withheld_logs() as logs:
        # With no image addresses, a reader's client fetches nothing from Apprise's site.
        asset = AppriseAsset(
            app_id="oddlot", app_desc="oddlot", app_url="", image_url_mask="", image_url_logo="",
            interpret_emojis=False, http_redirects=False, default_service_retry=RETRIES,
        )  # fmt: skip
        try:
            service = Apprise.instantiate(destination.url, asset=asset)
        except Exception:  # each service parses its own URLs, and an error may quote them
            service = None
        if service is None:
            raise OddlotError(
                f"{destination.url_env} holds no URL that Apprise knows. For a plain webhook, set `format: json`."
            )
        if service.overflow_mode == OverflowMode.UPSTREAM:
            service.overflow_mode = OverflowMode.SPLIT
        if isinstance(service, NotifyPagerDuty):
            _address_alert(service, message)
        body, body_format = _body(service, message)
        is_taken = Apprise(service, asset=asset).notify(body, message.title, _notify_type(message), body_format)
    if not is_taken:
        raise OddlotError(f"The service in {destination.url_env} did not take the message{_http_status(logs)}.")


def _address_alert(service: NotifyPagerDuty, message: Message) -> None:
    """PagerDuty finds the alert to resolve by the key that triggered it. Its messages hold one alert each."""
    alert = message.alerts[0] if message.alerts else None
    service.dedup = f"oddlot/{message.monitor}/{alert.notice_id if alert else 'test'}"
    service.action = PagerDutyAction.RESOLVE if alert and alert.is_resolved else PagerDutyAction.TRIGGER
    service.click = (alert and alert.link) or service.click
    service.overflow_mode = OverflowMode.TRUNCATE
    if service.source == service.template_tokens["source"]["default"]:
        service.source = message.monitor


def _notify_type(message: Message) -> NotifyType:
    """Never INFO, which Opsgenie and its like take as the end of an alert."""
    if message.alerts and all(alert.is_resolved for alert in message.alerts):
        return NotifyType.SUCCESS
    return NotifyType.FAILURE if any(alert.severity == "high" for alert in message.alerts) else NotifyType.WARNING


def _body(service: NotifyBase, message: Message) -> tuple[str, NotifyFormat]:
    """Apprise escapes plain text for a service that wants HTML. Markdown is written here, to have links in it."""
    is_markdown = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
    paragraphs: list[str] = []
    for alert in message.worst_first[:SHOWN_ALERTS]:
        lines = [f"{alert.grade}: {alert.cause}", alert.size, alert.command]
        if not isinstance(service, NotifyEmail | NotifyPagerDuty):
            lines = [CHAT_MARKUP.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", line) for line in lines]
        if is_markdown:
            paragraphs += map(text_to_markdown, lines)
            if alert.link:
                paragraphs.append(f"[Open the incident]({alert.link})")
        else:
            paragraphs.append("\n".join(filter(None, [*lines, alert.link])))
    rest = message.rest_after(SHOWN_ALERTS) if message.alerts else [TEST_TEXT]
    paragraphs += map(text_to_markdown, rest) if is_markdown else rest
    return "\n\n".join(paragraphs), NotifyFormat.MARKDOWN if is_markdown else NotifyFormat.TEXT


def _http_status(logs: Sequence[logging.LogRecord]) -> str:
    """Apprise says why only in its log, of which no more than the status is safe to show."""
    statuses = [found[1] for record in logs if (found := re.search(r"error=(\d{3})\b", record.getMessage()))]
    return f" (HTTP {statuses[-1]})" if statuses else ""
