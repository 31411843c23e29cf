import pytest

from tests.support.cluster import Cluster
from tests.support.minio import running_minio
from tests.support.postgres import running_postgres


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def minio():
    with running_minio(logged=False) as server:
        yield server


@pytest.fixture
def cluster(team, postgres, minio):
    """A new database and a new bucket. `start()` gives them daemons."""
    return Cluster(team, postgres, minio)
