import pytest

from support.faults import Scenario


@pytest.fixture(scope="session")
def first_build(tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("first"), is_repair=False)


@pytest.fixture(scope="session")
def repair(tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("repair"), is_repair=True)


@pytest.fixture
def scenario(request):
    return request.getfixturevalue(request.param)
