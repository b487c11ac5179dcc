"""Reading oddlot.yaml, with one clear message for whatever is wrong in it."""

import difflib
import re
from collections.abc import Hashable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from oddlot.detectors.errors import DetectorError, SettingError
from oddlot.pipelines.config import sections
from oddlot.pipelines.config.alerts import PageAddress, Route, Webhook
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.mute import MuteRule
from oddlot.warehouse.errors import OddlotError

# Monitors name DuckDB schemas and Dagster jobs.
RESERVED_NAMES = {"main", "temp", "system", "warehouse", "information_schema", "pg_catalog"}
NOT_A_PATH = re.compile(r"^(?!s3://)[\w+:.-]+://|^s3://[^/]*:|(^|[\s;])(password|pwd)\s*=", re.IGNORECASE)


class Config(sections.Section):
    home: str = "oddlot-data"
    keep_days: float | None = Field(None, ge=1)
    threads: int | None = Field(None, ge=1)
    storage: str | None = None
    s3_endpoint: str | None = None
    scheduler: str | None = None
    alerts: Annotated[tuple[Route, ...], sections.OneOrMore] = ()
    report_url: PageAddress | None = None
    monitors: dict[str, Monitor] = Field(min_length=1)

    @field_validator("monitors", mode="before")
    @classmethod
    def _give_monitors_their_names(cls, monitors: Any) -> Any:
        if not isinstance(monitors, dict):
            raise ValueError("expected a name for each monitor, with its settings indented below it")
        taken = set(RESERVED_NAMES)
        for name in map(str, monitors):
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name):
                raise ValueError(f"{name!r} cannot name a monitor; start with a letter and use letters, digits and _")
            if name.lower() in taken:
                raise ValueError(f"the name {name!r} is taken in the warehouse; try {name}_monitor")
            taken.add(name.lower())
        return {name: body | {"name": name} if isinstance(body, dict) else body for name, body in monitors.items()}


class _UniqueKeyLoader(yaml.SafeLoader):
    """YAML lets a repeated key win silently, which would drop a monitor or a setting."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_config(path: Path) -> Config:
    try:
        document = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except FileNotFoundError:
        raise OddlotError(f"There is no {path}. Write one with `oddlot init SOURCE`, or pass --config.") from None
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise OddlotError(f"{path}{line}: {error.problem}") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise OddlotError(f"{path} cannot be read: {error}") from None
    return parse_config(document or {}, str(path))


def parse_config(document: object, origin: str) -> Config:
    try:
        config = Config.model_validate(document)
    except ValidationError as error:
        raise OddlotError(f"{origin}: {_describe(max(error.errors(), key=_tellingness))}") from None
    for monitor in config.monitors.values():
        _check_source(monitor, origin)
        _check_detector(monitor, origin)
    _check_routes(config, origin)
    return config


def with_settings(monitor: Monitor, changed: Mapping[str, Any], origin: str) -> Monitor:
    settings = monitor.model_dump(by_alias=True) | dict(changed)
    return parse_config({"monitors": {monitor.name: settings}}, origin).monitors[monitor.name]


def _check_source(monitor: Monitor, origin: str) -> None:
    """A source's text is shown in messages and stored, so it must not be one that holds a password."""
    if isinstance(monitor.source, str) and NOT_A_PATH.search(monitor.source):
        raise OddlotError(
            f"{origin}: monitors.{monitor.name}.source is no path, glob or s3://BUCKET address. For a database, write "
            "`source: {database: URL, table: NAME}`; S3 takes its credentials from the AWS variables."
        )


def _check_detector(monitor: Monitor, origin: str) -> None:
    try:
        _ = monitor.detector
    except DetectorError as error:
        key = error.key if isinstance(error, SettingError) else "kind"
        key = key if key.split(".")[0] in Monitor.model_fields else f"detector.{key}"
        raise OddlotError(f"{origin}: monitors.{monitor.name}.{key}: {error}") from None


def _check_routes(config: Config, origin: str) -> None:
    """A misspelt monitor would get no alerts, and nobody would know."""
    names, formats = list(config.monitors), {route.url_env: route.format for route in config.alerts}
    for place, route in enumerate(config.alerts):
        for pattern in route.monitors:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise OddlotError(
                    f"{origin}: alerts.{place}.monitors: {pattern!r} is no monitor.{suggest(pattern, names)}"
                )
        if route.format != formats[route.url_env]:
            raise OddlotError(f"{origin}: alerts.{place}.format: another route gives {route.url_env} another format.")


def _tellingness(error: ErrorDetails) -> tuple[bool, bool]:
    """A misspelt key is also a missing one, and a bad section also fails as plain text: report the cause."""
    return error["type"] == "extra_forbidden", error["type"] != "string_type"


def _describe(error: ErrorDetails) -> str:
    path = [str(part) for part in error["loc"] if not re.search(r"^str$|\[|^DatabaseSource$", str(part))]
    key = ".".join(path) or "the top level"
    match error["type"]:
        case "extra_forbidden":
            return f"{key} is not a setting.{suggest(path[-1], _settings_beside(path))}"
        case "missing":
            return f"{key} is required; add it."
        case "literal_error":
            choices = re.findall(r"'([^']*)'", error["msg"])
            return f"{key}: {error['input']!r} is not allowed.{suggest(str(error['input']), choices)}"
        case "model_type" | "dict_type":
            return f"{key}: expected settings in the form `name: value`."
    return f"{key}: {error['msg'].removeprefix('Value error, ')}."


def _settings_beside(path: list[str]) -> list[str]:
    by_key: dict[str, type[sections.Section]] = {
        "source": sections.DatabaseSource,
        "read": sections.Reading,
        "threshold": sections.Threshold,
        "exclude": sections.Exclusion,
        "mute": MuteRule,
        "alert_on": sections.AlertRule,
        "webhook": Webhook,
    }
    if len(path) > 1 and path[0] == "alerts":
        return list(Route.model_fields)
    section = Config if len(path) == 1 else Monitor if len(path) == 3 else by_key[path[2]]
    return [field.alias or name for name, field in section.model_fields.items() if name != "name"]


def suggest(word: str, choices: list[str]) -> str:
    close = difflib.get_close_matches(word, choices, n=1)
    return f" Did you mean `{close[0]}`?" if close else f" Choose from: {', '.join(choices)}."
