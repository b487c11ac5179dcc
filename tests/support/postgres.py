"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

PASSWORD = "s3cr@t/w%41:rd#"


@dataclass(frozen=True)
class Postgres:
    binaries: Path
    port: int

    def url(self, password="${ODDLOT_TEST_PASSWORD}"):
        return f"postgresql://oddlot{':' + password if password else ''}@127.0.0.1:{self.port}/postgres"

    def execute(self, statements):
        command = [self.binaries / "psql", "-qX", "-v", "ON_ERROR_STOP=1", "-c", statements, self.url(password=None)]
        subprocess.run(command, check=True, env={"PGPASSWORD": PASSWORD, "PGCLIENTENCODING": "UTF8"})


@contextmanager
def postgres_server():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("PostgreSQL's server is not installed (initdb was not found)")
    binaries = Path(found[-1]).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        (Path(folder) / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder) / "password", user)

        def run(program, *arguments):
            command = [binaries / program, "-D", "data", *arguments]
            subprocess.run(command, check=True, cwd=folder, user=user, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "oddlot", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
        try:
            yield Postgres(binaries, port)
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
