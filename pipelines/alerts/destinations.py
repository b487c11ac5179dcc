"""Where a monitor's alerts go."""

import os
from dataclasses import dataclass

from oddlot.pipelines.config.alerts import Channel
from oddlot.pipelines.config.loading import Config
from oddlot.pipelines.config.monitor import Monitor
from oddlot.warehouse.storage.records import SEVERITIES

# The ledger's name for a monitor's `webhook`. Any other destination goes by its variable, which cannot be named so.
WEBHOOK = "(webhook)"


@dataclass(frozen=True)
class Destination:
    name: str
    url_env: str
    format: str
    min_severity: str
    takes_resolved: bool
    # False of the webhook that every monitor has without asking for it.
    is_configured: bool

    @property
    def url(self) -> str:
        """A secret; empty where the variable is not set."""
        return os.environ.get(self.url_env, "").strip()

    @property
    def is_pager(self) -> bool:
        """It keeps an alert for each incident, which stays open until it is told to close it."""
        return self.format == "apprise" and self.url.lower().startswith("pagerduty://")

    def admits(self, severity: str) -> bool:
        return severity in SEVERITIES[SEVERITIES.index(self.min_severity) :]


def destinations(config: Config, monitor: Monitor) -> list[Destination]:
    """One for each variable. Of the routes that name it, the one with the lowest `min_severity` holds."""
    routes = [route for route in config.alerts if route.covers(monitor.name)]
    routes.sort(key=lambda route: SEVERITIES.index(route.min_severity))
    # Where routes name the default variable, it is for their monitors alone.
    is_routed = any(route.url_env == monitor.webhook.url_env for route in config.alerts)
    own = [] if is_routed and not monitor.webhook.model_fields_set else [monitor.webhook]
    channels: dict[str, Channel] = {}
    for channel in (*routes, *own):
        channels.setdefault(channel.url_env, channel)
    return [
        Destination(
            name=WEBHOOK if variable == monitor.webhook.url_env else variable,
            url_env=variable,
            format=channel.format,
            min_severity=channel.min_severity,
            takes_resolved=channel.format != "json" if channel.resolved is None else channel.resolved,
            is_configured=bool(channel.model_fields_set),
        )
        for variable, channel in channels.items()
    ]
