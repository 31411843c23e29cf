"""Several daemons act as one cache."""

import os
import signal
import time

import pytest

from tests.cluster.load import Load
from tests.e2e.test_leases import STEP, first_to_run, waiting
from tests.support.service import eventually
from tests.support.user import NONCE


@pytest.fixture
def busy(cluster):
    """Three daemons under mixed load and eviction."""
    with Load(cluster.start()) as load:
        load.go_on(100)
        yield cluster
        load.go_on()
    load.expect_eviction()
    load.expect_nothing_lost()


def test_a_result_stored_through_one_daemon_hits_through_the_others(busy):
    script = f"mkdir out; {NONCE} > out/small; head -c 1M /dev/urandom > out/large"
    first, *others = (busy.user(number) for number in range(3))
    assert first.sh(script, "-o", "out").outcome == "stored"
    for user in others:
        assert user.sh(script, "-o", "out").outcome == "hit"
        for name in ("out/small", "out/large"):
            assert (user / name).read_bytes() == (first / name).read_bytes()


def test_twenty_clients_across_the_daemons_run_a_missing_step_once(busy):
    users = [busy.user(number % 3) for number in range(20)]
    jobs = [user.start(*STEP) for user in users]
    holder = first_to_run(jobs)
    for job in jobs:
        waiting(job)
    assert holder.release().outcome == "stored"
    assert [job.finish().outcome for job in jobs] == ["hit"] * 19
    assert len({user.read("out") for user in users}) == 1


def test_when_the_holder_is_killed_one_waiter_on_another_daemon_takes_over(cluster):
    cluster.start()
    holder = cluster.user(0).start(*STEP).reach_latch()
    jobs = [waiting(cluster.user(1 + number % 2).start(*STEP)) for number in range(4)]
    holder.process.kill()
    assert first_to_run(jobs).release().outcome == "stored"
    assert [job.finish().outcome for job in jobs] == ["hit"] * 3


def test_a_lease_outlives_its_daemon_only_while_its_holder_lives(cluster):
    cluster.start()
    # Both holders begin on daemon 0, since it is the only one of theirs that is up.
    cluster.daemons[1].stop()
    other_step = (*STEP, "-p", "other=1")
    living = cluster.user(0, 1).start(*STEP).reach_latch()
    dying = cluster.user(0, 1).start(*other_step).reach_latch()
    patient = waiting(cluster.user(2).start(*STEP))
    heir = waiting(cluster.user(2).start(*other_step))
    cluster.daemons[1].start()
    cluster.daemons[0].kill()
    dying.process.kill()
    assert heir.reach_latch().release().outcome == "stored"
    assert living.release().outcome == "stored"
    assert patient.finish().outcome == "hit"


def test_a_lease_outlasts_a_crash_of_the_database(cluster):
    cluster.start(2)
    holder = cluster.user(0).start(*STEP).reach_latch()
    waiter = waiting(cluster.user(1).start(*STEP))
    cluster.postgres.crash()
    cluster.postgres.start()
    assert holder.release().outcome == "stored"
    assert waiter.finish().outcome == "hit"


def test_a_quota_set_through_one_daemon_binds_them_all(cluster):
    cluster.start()
    assert cluster.user(0).hasrun("admin", "quota", "default", "--size", "4M").status == 0
    users = [cluster.user(number) for number in range(3)]
    too_large = users[1].sh("head -c 5M /dev/urandom > out", "-o", "out")
    assert "the quota of the namespace" in too_large.reason
    for number in range(30):
        step = ("head -c 300K /dev/urandom > out", "-o", "out", "-p", f"n={number}")
        assert users[number % 3].sh(*step).outcome == "stored"
    size = "SELECT sum(size_bytes) FROM namespace_usage"
    eventually(lambda: int(cluster.sql(size)) <= 4 << 20)
    # The daemons didn't each make the same room.
    time.sleep(3)
    assert int(cluster.sql(size)) > 3 << 20


def test_a_daemon_that_is_frozen_holds_up_no_other(cluster):
    cluster.start(2)
    assert cluster.user(0).sh(f"{NONCE} > out", "-o", "out").outcome == "stored"
    os.kill(cluster.daemons[0].process.pid, signal.SIGSTOP)
    user = cluster.user(1)
    assert user.sh(f"{NONCE} > out", "-o", "out", "--refresh").outcome == "stored"
    assert user.hasrun("admin", "evict", "--all").status == 0
    assert user.entries() == []
