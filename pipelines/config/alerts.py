"""The settings that say where alerts go."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from oddlot.pipelines.config.sections import Names, Section


def _variable(name: str) -> str:
    # The message does not quote it, as it may be the URL itself.
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("give the name of an environment variable, such as ALERT_URL, and put the URL in that")
    return name


def _page_address(url: str) -> str:
    if not re.fullmatch(r"(https?|file)://[^\s#@<>()\\]+", url):
        raise ValueError("write it like https://reports.example.com/report.html, with no password, #, space or bracket")
    return url


Variable = Annotated[str, AfterValidator(_variable)]
PageAddress = Annotated[str, AfterValidator(_page_address)]


class Channel(Section):
    url_env: Variable
    format: Literal["apprise", "json", "slack"]
    min_severity: Literal["low", "medium", "high"] = "low"
    # By default all but `json`, whose readers may know only the first release's types of event.
    resolved: bool | None = None


class Webhook(Channel):
    url_env: Variable = "ODDLOT_WEBHOOK_URL"
    format: Literal["json", "slack"] = "json"


class Route(Channel):
    format: Literal["apprise", "json", "slack"] = "apprise"
    monitors: Names = Field(("*",), min_length=1)

    def covers(self, monitor: str) -> bool:
        return any(fnmatchcase(monitor, pattern) for pattern in self.monitors)
