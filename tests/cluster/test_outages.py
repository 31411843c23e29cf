"""Three daemons under mixed load and eviction, while their parts fail."""

import pytest

from tests.cluster.load import Load
from tests.support.service import eventually

pytestmark = pytest.mark.timeout(600)


def test_killing_daemons_fails_no_call(cluster):
    with Load(cluster.start()) as load:
        for daemon in cluster.daemons * 2:
            load.go_on()
            daemon.kill()
            load.go_on(10)
            daemon.start()
    assert [result.reason for result in load.results if result.outcome == "unstored"] == []
    load.expect_eviction()
    load.expect_nothing_lost()


def test_restarting_the_engines_loses_nothing_and_service_returns(cluster):
    postgres, minio = cluster.postgres, cluster.minio
    outages = [(postgres.crash, postgres), (minio.kill, minio), (postgres.stop, postgres)]
    with Load(cluster.start()) as load:
        for stop, engine in [*outages, outages[0]]:
            load.go_on()
            stop()
            engine.start()
        load.go_on()
    load.expect_eviction()
    load.expect_nothing_lost()
    for number in range(3):
        assert cluster.user(number).sh(f"echo {number}").outcome == "stored"


def test_while_the_database_is_away_a_step_runs_and_nothing_is_withdrawn(cluster):
    cluster.start(1)
    user, script = cluster.user(), "head -c 1M /dev/urandom > out"
    assert user.sh(script, "-o", "out").outcome == "stored"
    stored = (user / "out").read_bytes()
    cluster.postgres.stop()
    try:
        asked = user.hasrun("ls")
        assert (asked.status, "PostgreSQL" in asked.err) == (125, True)
        assert cluster.user().sh(script, "-o", "out").status == 0
    finally:
        cluster.postgres.start()
    eventually(lambda: user.hasrun("ls").status == 0)
    late = cluster.user()
    assert late.sh(script, "-o", "out").outcome == "hit"
    assert (late / "out").read_bytes() == stored
    assert cluster.postgres.password not in "".join(cluster.daemons[0].log)
