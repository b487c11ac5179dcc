"""The manual's commands and examples run, and its references are complete."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest
import yaml

from oddlot.pipelines.cli import COMMANDS
from oddlot.pipelines.cli.commands.demo import demo
from oddlot.pipelines.config.loading import Config, parse_config
from oddlot.pipelines.config.monitor import Monitor
from oddlot.pipelines.config.project import open_project
from support.commands import invoke
from support.projects import day_rows

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]}
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def commands(page):
    """All but the servers, which have tests of their own."""
    lines = (line.removeprefix("$ ") for text in blocks(page, "sh", "console") for line in text.splitlines())
    return [line for line in lines if line.startswith("oddlot ") and not line.startswith(("oddlot ui", "oddlot serve"))]


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    invoke(demo, folder)
    return folder


@pytest.fixture
def users_folder(tmp_path):
    """Stand-ins for the files that the first pages name."""
    rows = pa.concat_tables(day_rows(day, count=50) for day in range(70))
    pyarrow.csv.write_csv(rows, tmp_path / "servers.csv")
    with pa.CompressedOutputStream(tmp_path / "water.csv.gz", "gzip") as stream:
        pyarrow.csv.write_csv(rows, stream)
    shutil.copy(tmp_path / "servers.csv", tmp_path / "payments.csv")
    return tmp_path


def succeeds(command, folder):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands_run(page, request):
    folder = request.getfixturevalue("users_folder" if page in ("README.md", "quickstart.md") else "demo_folder")
    for line in commands(page):
        succeeds(["bash", "-c", line], folder)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, demo_folder):
    succeeds([sys.executable, "-c", "\n".join(blocks(page, "python"))], demo_folder)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "yaml") and page not in ("dagster.md", "python.md")]
)
def test_config_examples_are_valid(page):
    for text in blocks(page, "yaml"):
        settings = yaml.safe_load(textwrap.dedent(text))
        whole = settings if "monitors" in settings else {"monitors": {"m": {"source": "a", "time": "t"} | settings}}
        assert parse_config(whole, page).monitors


def test_the_webhook_example_is_json():
    assert [event["type"] for event in json.loads(*blocks("alerts.md", "json"))["events"]] == [
        "incident",
        "validation",
    ]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.slow
def test_every_setting_command_and_column_is_in_the_reference(demo_folder):
    fields = {**Config.model_fields, **Monitor.model_fields}
    with open_project(demo_folder / "oddlot.yaml").connect() as warehouse:
        ours = "table_schema = 'payments' AND column_name NOT IN (SELECT column_name FROM (DESCRIBE raw))"
        columns = warehouse.execute(
            f"SELECT table_name, column_name FROM information_schema.columns WHERE {ours}"
        ).fetchall()
    wanted = {
        "config.md": [f"`{field.alias or name}`" for name, field in fields.items() if name != "name"],
        "cli.md": [f"`oddlot {command.__name__}" for command in COMMANDS],
        "tables.md": [f"`{name}`" for pair in columns for name in pair],
    }
    assert [name for page, names in wanted.items() for name in names if name not in PAGES[page].read_text()] == []
