"""Sections into HTML, with the styles, scripts and chart library inside."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from oddlot.detectors.explanations.explanation import show_number
from oddlot.pipelines.inspection.explain import shorten
from oddlot.pipelines.report.cache import as_json
from oddlot.pipelines.report.health import counted
from oddlot.pipelines.report.section import Section

HERE = Path(__file__).parent
LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")
SCRIPTS = ("charts.js", "anomaly_details.js", "table.js", "page.js")
STYLES = ("theme.css", "layout.css", "overview.css", "charts.css", "tables.css", "anomaly_details.css")


def render(sections: Sequence[Section], unbuilt: Sequence[str]) -> str:
    scripts = [*map(_library, LIBRARY), _static(SCRIPTS)]
    page = _environment().get_template("page.html.j2")
    return page.render(
        sections=sections,
        unbuilt=unbuilt,
        written=datetime.now(UTC),
        style=Markup(_static(STYLES)),
        scripts=[Markup(script) for script in scripts],
        script_hashes=" ".join(map(_hash, scripts)),
    )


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
