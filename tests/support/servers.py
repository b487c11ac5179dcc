"""`oddlot serve` on a free loopback port, in this process."""

import threading
import time
from contextlib import contextmanager

import requests

from oddlot.pipelines.config.project import open_project
from oddlot.pipelines.serve.server import create_server, listen


class Served:
    def __init__(self, url):
        self.url, self._session = url, requests.Session()
        # No proxy of the environment's.
        self._session.trust_env = False

    def get(self, path, headers=None):
        return self._session.get(self.url + path, headers=headers, timeout=60)

    def act(self, headers=None, **action):
        """With the page's own origin, unless `headers` says otherwise."""
        headers = {"Origin": self.url} | (headers or {})
        return self._session.post(f"{self.url}/actions", json=action, headers=headers, timeout=60)

    def wait_until_applied(self):
        deadline = time.monotonic() + 60
        while self.get("/progress").json()["waiting"]:
            assert time.monotonic() < deadline
            time.sleep(0.05)


@contextmanager
def serving(config):
    server = create_server(open_project(config))
    with listen(0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Served("http://{}:{}".format(*listener.getsockname()))
        finally:
            server.should_exit = True
            thread.join()
