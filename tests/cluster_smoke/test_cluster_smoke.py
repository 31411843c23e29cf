"""The part of the suite `cluster` that the core tests run."""

# ruff: noqa: F401, F811
import pytest

from tests.cluster.conftest import cluster, minio, postgres
from tests.cluster.test_sharing import (
    test_a_result_stored_through_one_daemon_hits_through_the_others,
    test_twenty_clients_across_the_daemons_run_a_missing_step_once,
)


@pytest.fixture
def busy(cluster):
    """The load is left to the whole suite, which has the time for it."""
    yield cluster.start()
    assert cluster.admin("check", "--read", "all")["problems"] == 0
