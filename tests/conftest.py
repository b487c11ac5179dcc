import os

import pytest

from support.projects import Site

os.environ |= {"DAGSTER_DISABLE_TELEMETRY": "1", "GX_ANALYTICS_ENABLED": "false", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")
