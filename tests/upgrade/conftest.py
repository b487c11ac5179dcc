import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import duckdb
import pytest

ARCHIVE = Path(__file__).parents[1] / "fixtures/format_1/project.tar.xz"


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class OldProject:
    """The first release's project, used only as its docs say: through commands, a DuckDB client and a webhook."""

    def __init__(self, folder, webhook):
        with tarfile.open(ARCHIVE) as archive:
            archive.extractall(folder, filter="tar")
        self.folder, self.home, self._webhook = folder, folder / "oddlot-data", webhook
        self.facts = json.loads((folder / "expected/facts.json").read_text())
        self.now = datetime.fromisoformat(self.facts["made_at"]) + timedelta(minutes=1)
        self.first_ledger = (self.home / "ledger.duckdb").read_bytes()

    def oddlot(self, *arguments):
        url = f"http://127.0.0.1:{self._webhook.server_port}"
        environment = os.environ | {"ODDLOT_NOW": self.now.isoformat(), "ODDLOT_WEBHOOK_URL": url}
        line = [sys.executable, "-m", "oddlot.pipelines", *arguments]
        done = subprocess.run(line, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def table(self, *arguments):
        return json.loads(self.oddlot(*arguments, "--format", "json"))

    def run(self):
        """Returns the messages that the webhook received."""
        self._webhook.messages = []
        self.oddlot("run")
        return self._webhook.messages

    def land_next_day(self):
        shutil.copytree(self.folder / "next_day", self.folder, dirs_exist_ok=True)
        self.now += timedelta(days=1)

    def recorded(self, monitor, relation):
        """SQL for the relation as the first release showed it."""
        return f"read_parquet('{self.folder}/expected/{monitor}/{relation}.parquet')"

    def rows(self, query):
        with duckdb.connect(self.home / "warehouse.duckdb", read_only=True) as client:
            return client.sql(query).to_arrow_table().to_pylist()

    def lost(self, monitor, relation, but=()):
        """The recorded rows that the relation no longer has, in the columns that it had then."""
        recorded = self.recorded(monitor, relation)
        names = [column["column_name"] for column in self.rows(f"DESCRIBE FROM {recorded}")]
        columns = ", ".join(f'"{name}"' for name in names if name not in but)
        return self.rows(f"SELECT {columns} FROM {recorded} EXCEPT ALL SELECT {columns} FROM {monitor}.{relation}")


@pytest.fixture(scope="module")
def unpack(tmp_path_factory):
    with HTTPServer(("127.0.0.1", 0), Webhook) as webhook:
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        yield lambda: OldProject(tmp_path_factory.mktemp("old"), webhook)
        webhook.shutdown()
