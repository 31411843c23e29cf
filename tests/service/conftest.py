import pytest

from tests.support.service import Service


@pytest.fixture
def run_flags():
    return ["--no-observe"]


@pytest.fixture
def service(team):
    with Service(team) as service:
        yield service
