"""Templates into HTML, and the page that holds the styles, scripts and chart library."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from oddlot.detectors.explanations.explanation import show_number
from oddlot.detectors.metrics.wording import percent
from oddlot.pipelines.inspection.explain import shorten
from oddlot.pipelines.report.cache import as_json
from oddlot.pipelines.report.health import counted
from oddlot.warehouse.digest import digest

HERE = Path(__file__).parent
LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")
SCRIPTS = (
    "elements.js", "address.js", "server.js", "charts.js", "metrics.js", "anomaly_details.js", "table.js",
    "incidents.js", "calendar.js", "page.js",
)  # fmt: skip
STYLES = ("theme.css", "layout.css", "overview.css", "charts.css", "tables.css", "incidents.css", "anomaly_details.css")


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html.j2").render(values)


def render_page(parts: Sequence[str] | None) -> str:
    """With no parts, the page asks its server for them."""
    scripts = [*map(_library, LIBRARY), _static(SCRIPTS)]
    return render(
        "page",
        is_served=parts is None,
        parts=[Markup(part) for part in parts or ()],
        written=datetime.now(UTC),
        style=Markup(_static(STYLES)),
        scripts=[Markup(script) for script in scripts],
        script_hashes=" ".join(map(_hash, scripts)),
    )


@cache
def design_digest() -> str:
    """Remembered parts are made again when an upgrade changes how they are made."""
    files = sorted(file for pattern in ("*.py", "*.j2") for file in HERE.rglob(pattern))
    return digest([file.read_text(encoding="utf-8") for file in files])


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "commas": "{:,}".format,
        "counted": counted,
        "data": _data,
        "number": show_number,
        "percent": percent,
        "shorten": shorten,
    }
    return environment


def _data(value: object) -> Markup:
    """JSON for a script element, which only a `<` could end."""
    return Markup(as_json(value).replace("<", "\\u003c"))


def _library(name: str) -> str:
    """Found without importing Bokeh, which would take longer than the whole report."""
    path = distribution("bokeh").locate_file(f"bokeh/server/static/js/{name}")
    return Path(str(path)).read_text(encoding="utf-8")


def _static(names: Sequence[str]) -> str:
    return "\n".join((HERE / "static" / name).read_text(encoding="utf-8") for name in names)


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
