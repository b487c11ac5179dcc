"""The real `oddlot ui` on a free loopback port, driven through GraphQL as its own pages drive it."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import requests

from oddlot.pipelines.planning.versions import ASSETS

REPOSITORY = {"repositoryLocationName": "oddlot", "repositoryName": "__repository__"}
UNDER_WAY = {"QUEUED", "NOT_STARTED", "STARTING", "STARTED"}
WITH_LOCATION = """
import runpy
from oddlot.pipelines.orchestration import serving
serving.WORKSPACE += "  - python_file: {{relative_path: {file}, location_name: own}}"
runpy.run_module("oddlot.pipelines", run_name="__main__")
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(probe, seconds=400, every=0.5):
    """The first true answer. The limit is generous, as only a failure waits for it."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(every)
    return answer


@contextmanager
def running_daemon(config, poll=60, beside=None):
    """`beside` is a Python file to serve as a second code location, named `own`."""
    port, log = free_port(), config.with_name("ui.log")
    program = ["-c", WITH_LOCATION.format(file=beside)] if beside else ["-m", "oddlot.pipelines"]
    line = [sys.executable, *program, "ui", "--port", str(port), "--poll", str(poll)]
    with log.open("w") as output:
        process = subprocess.Popen(line, cwd=config.parent, stdout=output, stderr=output, start_new_session=True)
    daemon = Daemon(process, port, log)
    try:
        eventually(daemon.is_up)
        yield daemon
    finally:
        for each in daemon.processes():
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


class Daemon:
    def __init__(self, process, port, log):
        self.process, self.url, self.log = process, f"http://127.0.0.1:{port}", log
        self._session = requests.Session()
        self._session.trust_env = False

    def processes(self):
        if self.process.poll() is not None:
            return []
        return [parent := psutil.Process(self.process.pid), *parent.children(recursive=True)]

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(requests.ConnectionError):
            assert self.ask("{ assetNodes { id } }"), self.log.read_text()
            return True

    def ask(self, query, **variables):
        body = {"query": query, "variables": variables}
        answer = self._session.post(f"{self.url}/graphql", json=body, headers={"Connection": "close"}).json()
        assert "errors" not in answer, answer["errors"]
        (only,) = answer["data"].values()
        return only

    def runs(self, monitor, job=None):
        """Those of the monitor's job or another, oldest first, each with its status and what started it."""
        query = """query($job: String) { runsOrError(filter: {pipelineName: $job})
                   { ... on Runs { results { id status tags { key value } } } } }"""
        found = self.ask(query, job=job or f"{monitor}_job")["results"][::-1]
        return [
            {"id": run["id"], "status": run["status"]} | {t["key"]: t["value"] for t in run["tags"]} for run in found
        ]

    def finished_runs(self, monitor, count):
        def finished():
            runs = self.runs(monitor)
            return runs if len(runs) >= count and not any(run["status"] in UNDER_WAY for run in runs) else None

        return eventually(finished)

    def asset(self, monitor, name, fields):
        query = "query($key: AssetKeyInput!) { assetNodeOrError(assetKey: $key) { ... on AssetNode { FIELDS } } }"
        return self.ask(query.replace("FIELDS", fields), key={"path": [monitor, name]})

    def partition_keys(self, monitor):
        return self.asset(monitor, "scores", "partitionKeys")["partitionKeys"]

    def messages(self, run):
        query = """query($id: ID!) { logsForRun(runId: $id)
                   { ... on EventConnection { events { ... on LogMessageEvent { message } } } } }"""
        return [event["message"] for event in self.ask(query, id=run["id"])["events"] if event]

    def trigger(self, name):
        query = """query($of: InstigationSelector!) { instigationStateOrError(instigationSelector: $of)
                   { ... on InstigationState { id ticks(limit: 50) { timestamp status skipReason } } } }"""
        return self.ask(query, of=REPOSITORY | {"name": name})

    def switch_off(self, name):
        mutation = "stopSensor" if name.endswith("sensor") else "stopRunningSchedule"
        state = eventually(lambda: self.trigger(name))
        stopped = self.ask(f"mutation($id: String) {{ {mutation}(id: $id) {{ __typename }} }}", id=state["id"])
        assert "Error" not in stopped["__typename"], stopped
        self.wait_for_tick_to_end(name)

    def wait_for_tick_to_end(self, name):
        eventually(lambda: all(tick["status"] != "STARTED" for tick in self.trigger(name)["ticks"][:1]))

    def launch_backfill(self, monitor, keys, *, of_job=False):
        if of_job:
            target = {
                "selector": {"repositorySelector": REPOSITORY, "partitionSetName": f"{monitor}_job_partition_set"}
            }
        else:
            target = {"assetSelection": [{"path": [monitor, name]} for name in ASSETS]}
        query = """mutation($params: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $params)
                   { ... on LaunchBackfillSuccess { backfillId } ... on Error { message } } }"""
        launched = self.ask(query, params=target | {"partitionNames": keys})
        assert "backfillId" in launched, launched
        return launched["backfillId"]

    def backfill_outcome(self, backfill_id):
        query = (
            "query($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"
        )

        def outcome():
            status = self.ask(query, id=backfill_id)["status"]
            return status != "REQUESTED" and status

        return eventually(outcome, every=1)
