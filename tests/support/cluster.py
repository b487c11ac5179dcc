"""A Dask scheduler and worker processes on loopback."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

from distributed import Client

from support.daemon import eventually, free_port

# Even without its dashboard, each process would serve a few pages on every interface.
QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def running_cluster(folder, workers=2):
    """The processes inherit this one's environment, and write their output to `folder`/dask.log."""
    with ExitStack() as stack:
        cluster = Cluster(stack, folder)
        cluster.add_workers(workers)
        yield cluster


class Cluster:
    def __init__(self, stack, folder):
        self._stack, self._folder, port = stack, folder, free_port()
        self.log, self.address, self.workers = folder / "dask.log", f"tcp://127.0.0.1:{port}", []
        self.scheduler = self._start("scheduler", "--port", str(port))

    def add_workers(self, count):
        options = ["--no-nanny", "--nthreads", "2", "--memory-limit", "0", "--local-directory", str(self._folder)]
        self.workers = [each for each in self.workers if each.poll() is None]
        self.workers += [self._start("worker", self.address, *options) for _ in range(count)]
        with self.client() as client:
            eventually(lambda: len(client.nthreads()) == len(self.workers), every=0.1)

    def client(self):
        return Client(self.address, timeout=200, set_as_default=False)

    def _start(self, *arguments):
        with self.log.open("a") as log:
            line = [sys.executable, "-m", "dask", *arguments, *QUIET]
            process = subprocess.Popen(line, cwd=self._folder, stdout=log, stderr=log)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process
