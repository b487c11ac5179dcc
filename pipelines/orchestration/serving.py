"""Dagster's UI and daemon for one project, reloaded whenever its definitions would change."""

import os
import runpy
import signal
import socket
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import dagster as dg
import requests
from filelock import Timeout

from oddlot.pipelines.config.project import Project, open_project
from oddlot.pipelines.orchestration.instance import dagster_home
from oddlot.pipelines.orchestration.partitions import watched_partitions
from oddlot.warehouse.errors import OddlotError

HOST = "127.0.0.1"
WORKSPACE = "load_from:\n  - python_module: {module_name: oddlot.pipelines.definitions, location_name: oddlot}\n"
RELOAD = 'mutation { reloadRepositoryLocation(repositoryLocationName: "oddlot") { __typename } }'
WATCH_SECONDS = 2


def serve(project: Project, port: int, poll_seconds: int) -> None:
    """Exits after Ctrl-C or a request to terminate."""
    _check_port(port)
    try:
        lock = project.lock("dagster.daemon").acquire(blocking=False)
    except Timeout:
        raise OddlotError("`oddlot ui` is already running for this project.") from None
    with lock:
        home = dagster_home(project)
        (workspace := home / "workspace.yaml").write_text(WORKSPACE)
        os.environ.update(
            DAGSTER_HOME=str(home),
            DAGSTER_DISABLE_TELEMETRY="1",
            ODDLOT_CONFIG=str(project.config_path),
            ODDLOT_POLL_SECONDS=str(poll_seconds),
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
        )
        # A shell starts background jobs deaf to interrupts, and Dagster stops only on one.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        threading.Thread(target=_keep_current, args=(project, port, _outline(project)), daemon=True).start()
        warnings.simplefilter("ignore", dg.SupersessionWarning)
        sys.argv = ["dagster", "dev", "-w", str(workspace), "--host", HOST, "--port", str(port)]
        runpy.run_module("dagster", run_name="__main__")


def _check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise OddlotError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None


def _outline(project: Project) -> object:
    """All that the definitions are made from. Dagster loads them once, while settings and spans change."""
    try:
        current = open_project(project.config_path)
    except OddlotError as error:
        return str(error)
    return current.config.model_dump(), [watched_partitions(current, monitor) for monitor in current.monitors()]


def _keep_current(project: Project, port: int, loaded: object) -> None:
    session, seen = requests.Session(), None
    session.trust_env = False
    while True:
        time.sleep(WATCH_SECONDS)
        # Whatever fails, such as a server that is still starting, is tried again at the next look.
        with suppress(OSError, OddlotError):
            stamps = [
                path.exists() and path.stat().st_mtime_ns for path in (project.config_path, project.warehouse.path)
            ]
            if stamps != seen and (current := _outline(project)) != loaded:
                session.post(f"http://{HOST}:{port}/graphql", json={"query": RELOAD}, timeout=300).raise_for_status()
                loaded = current
            seen = stamps
