import pytest

from support.faults import Scenario


@pytest.fixture(scope="session", params=["first build", "repair"])
def scenario(request, tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("scenario"), is_repair=request.param == "repair")
