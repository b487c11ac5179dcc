"""A throwaway S3 server (SeaweedFS) on loopback."""

import atexit
import json
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import pytest

from oddlot.warehouse.sources import s3_filesystem

BUCKET = "bucket"
KEY, SECRET = "dummy-key", "dummy-secret"
VARIABLES = {
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
PORTS = [f"{service}.port{kind}" for service in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


@contextmanager
def s3_server():
    """Gives the endpoint of a server that has BUCKET, with the AWS variables set for it."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed (weed was not found)")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in VARIABLES.items():
            patch.setenv(name, value)
        yield _endpoint()


@cache
def _endpoint():
    """One server serves every test of this process."""
    atexit.register((stack := ExitStack()).close)
    folder, ports = stack.enter_context(tempfile.TemporaryDirectory()), _free_ports()
    keys = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    Path(folder, "s3.json").write_text(json.dumps({"identities": [keys]}))
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3", "-s3.port.iceberg=0", "-s3.config=s3.json", "-volume.max=50", "-master.volumeSizeLimitMB=64"]
    command += ["-master.peers=none", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    server = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    stack.enter_context(server)
    stack.callback(server.kill)
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    _create_bucket(endpoint, server)
    return endpoint


def _free_ports():
    with ExitStack() as stack:
        return {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in PORTS}


def _create_bucket(endpoint, server):
    from pyarrow import fs

    once = fs.AwsStandardS3RetryStrategy(max_attempts=1)
    admin = fs.S3FileSystem(
        endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True, retry_strategy=once
    )
    deadline = time.monotonic() + 120
    while True:
        try:
            admin.create_dir(BUCKET)
            with s3_filesystem(endpoint).open_output_stream(f"{BUCKET}/.ready") as stream:
                stream.write(b"ready")
            return
        except OSError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)
