"""Serving on the loopback address."""

import os
import socket

import uvicorn

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.serve.app import create_app
from oddlot.pipelines.serve.guard import HOST
from oddlot.warehouse.errors import OddlotError


def listen(port: int) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise OddlotError(f"Port {port} cannot be used ({reason}); choose another with --port.") from None


def create_server(project: Project) -> uvicorn.Server:
    if not project.warehouse.path.exists():
        raise OddlotError("Nothing has been built yet; start with `oddlot run`.")
    config = uvicorn.Config(create_app(project), log_level="warning", proxy_headers=False, ws="none")
    return uvicorn.Server(config)
