import os

import pytest

from support.projects import Site

os.environ |= {"DAGSTER_DISABLE_TELEMETRY": "1", "GX_ANALYTICS_ENABLED": "false", "AWS_EC2_METADATA_DISABLED": "true"}
# A Thursday. Set here, so that wider fixtures and the commands that tests start have it too.
os.environ["ODDLOT_NOW"] = "2025-06-12T12:00Z"


@pytest.fixture(scope="module")
def real_clock():
    """For modules that meet times which oddlot does not set: a daemon's ticks, or the dates of files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ODDLOT_NOW")
        yield


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")
