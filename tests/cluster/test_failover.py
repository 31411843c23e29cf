"""A daemon dies in the middle of a call, and the client goes on with another."""

from contextlib import ExitStack

import pytest

from tests.support.bucket import MIB, gets_back, put_random
from tests.support.relay import Tripwire, relay
from tests.support.user import LATCH, NONCE

STEP = (f"{LATCH}; {NONCE} > out", "-o", "out", "--require-cache")


@pytest.fixture
def daemons(cluster):
    return cluster.start().daemons


def alive(daemons):
    return [daemon for daemon in daemons if daemon.process.poll() is None]


def test_an_upload_and_a_download_outlive_their_daemons(team, daemons):
    tripwire = Tripwire()
    with ExitStack() as stack:
        urls = [stack.enter_context(relay(d.address, tripwire, d.kill)) for d in daemons]
        user = team.user(server=",".join(urls))
        tripwire.set(20 * MIB)
        stored = put_random(user, 40 * MIB)
        assert len(alive(daemons)) == 2
        tripwire.set(20 * MIB)
        assert gets_back(user, stored)
        assert len(alive(daemons)) == 1
        assert user.hasrun("admin", "check", "--read", "all").status == 0


def test_a_lease_and_its_waiters_outlive_their_daemon(team, daemons):
    first, second, _ = daemons
    second.stop()
    users = [team.user(server=f"{first.address},{second.address}") for _ in range(4)]
    holder = users[0].start(*STEP).reach_latch()
    waiters = [user.start(*STEP) for user in users[1:]]
    for job in waiters:
        assert b"waiting for" in job.process.stderr.readline()
    second.start()
    first.kill()
    assert holder.release().outcome == "stored"
    assert [job.finish().outcome for job in waiters] == ["hit"] * 3
    assert len({user.read("out") for user in users}) == 1
