"""Steps that the tests of alerts share."""

import json
import socket
from contextlib import contextmanager

import pytest
import requests

from oddlot.pipelines.alerts.notify import notify
from support.logs import remarks
from support.projects import day_rows, with_values


def tick(site, *dates):
    """Build and alert. Returns the remarks."""
    site.build(*dates)
    with site.open() as session, remarks() as said:
        notify(session.view, session.commit)
    return said


def land_incident(site, day, rows=slice(50, 55), value=30):
    site.land(f"{day:03}.parquet", with_values(day_rows(day), "x", rows, value))


@contextmanager
def intercepted(status=202):
    """For services whose host Apprise fixes: yields each request's URL and JSON, and no socket is opened."""
    taken = []

    def send(_, request, **__):
        taken.append((request.url, json.loads(request.body)))
        reply = requests.Response()
        reply.status_code, reply._content = status, b"ok"
        return reply

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(requests.Session, "send", send)
        patch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a host was looked up"))
        yield taken
