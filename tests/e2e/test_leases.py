"""Those who need the same missing step share one run of it."""

import os
import select
import signal

import pytest

from tests.support.daemon import PATIENCE_SECONDS
from tests.support.service import Service
from tests.support.user import LATCH, NONCE

STEP = (f"{LATCH}; {NONCE} > out", "-o", "out")


def waiting(job):
    """Returns the job once it has said whom it waits for."""
    line = job.process.stderr.readline().decode()
    assert "waiting for" in line
    assert "who began this step" in line
    return job


def first_to_run(jobs, patience=PATIENCE_SECONDS):
    ready, _, _ = select.select([job.process.stdout for job in jobs], [], [], patience)
    (job,) = [job for job in jobs if job.process.stdout in ready]
    jobs.remove(job)
    return job.reach_latch()


def test_of_twenty_one_runs_and_when_it_is_killed_one_takes_over(team):
    users = [team.user() for _ in range(20)]
    jobs = [user.start(*STEP) for user in users]
    holder = first_to_run(jobs)
    for job in jobs:
        waiting(job)
    # Its command lives on where it isn't traced, and mustn't keep the lease.
    holder.process.kill()
    assert first_to_run(jobs).release().outcome == "stored"
    assert [job.finish().outcome for job in jobs] == ["hit"] * 18
    assert len({user.read("out") for user in users if (user / "out").exists()}) == 1


def test_a_holder_that_is_terminated_stores_nothing_and_hands_over(user, teammate):
    holder = user.start(*STEP).reach_latch()
    waiter = waiting(teammate.start(*STEP))
    os.killpg(holder.process.pid, signal.SIGTERM)
    assert holder.finish().status != 0
    assert waiter.reach_latch().release().outcome == "stored"


def test_a_result_that_cannot_be_stored_releases_all_waiters_at_once(team):
    users = [team.user() for _ in range(3)]
    for user in users:
        user.write("input", "same")
    step = (f"{LATCH}; cat input > out", "-i", "input", "-o", "out")
    holder = users[0].start(*step).reach_latch()
    waiters = [waiting(user.start(*step)) for user in users[1:]]
    users[0].write("input", "edited")
    assert holder.release().outcome == "unstored"
    for job in [waiter.reach_latch() for waiter in waiters]:
        assert job.release().status == 0


def test_variants_of_one_command_line_do_not_wait_for_each_other(team):
    script = f"cat config; {LATCH}; cat config > out"
    users = [team.user() for _ in range(2)]
    jobs = []
    for number, user in enumerate(users):
        user.run_flags.clear()
        user.write("config", f"variant {number}\n")
        jobs.append(user.start(script).reach_latch())
    assert [job.release().outcome for job in jobs] == ["stored"] * 2
    assert [user.read("out") for user in users] == ["variant 0\n", "variant 1\n"]


@pytest.mark.parametrize("bound", ["0", "200ms"])
def test_waiting_can_be_bounded(user, teammate, bound):
    step = (f"{LATCH}; echo made > out", "-o", "out")
    holder = user.start(*step).reach_latch()
    assert teammate.start(*step, "--wait", bound).reach_latch().release().status == 0
    assert holder.release().status == 0


def test_an_interrupted_waiter_leaves_the_holder_alone(user, teammate):
    holder = user.start(*STEP).reach_latch()
    waiter = waiting(teammate.start(*STEP))
    waiter.process.terminate()
    assert waiter.finish().status != 0
    assert holder.release().outcome == "stored"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_holder_and_waiter_keep_their_places_across_a_restart(team, user, teammate, how):
    holder = user.start(*STEP).reach_latch()
    waiter = waiting(teammate.start(*STEP))
    # The waiter is back first.
    holder.process.send_signal(signal.SIGSTOP)
    team.daemon.stop(how)
    team.daemon.start()
    assert not select.select([waiter.process.stdout], [], [], 1)[0]
    holder.process.send_signal(signal.SIGCONT)
    assert holder.release().outcome == "stored"
    assert waiter.finish().outcome == "hit"


@pytest.mark.slow
def test_a_waiter_takes_over_from_a_holder_that_died_during_a_restart(team, user, teammate):
    holder = user.start(*STEP).reach_latch()
    waiter = waiting(teammate.start(*STEP))
    team.daemon.kill()
    holder.kill()
    team.daemon.start()
    assert waiter.reach_latch().release().outcome == "stored"


@pytest.mark.slow
def test_a_holder_that_is_cut_off_loses_the_lease_but_not_its_work(user, teammate):
    step = (f"{LATCH}; echo made > out", "-o", "out")
    holder = user.start(*step).reach_latch()
    waiter = waiting(teammate.start(*step))
    holder.process.send_signal(signal.SIGSTOP)
    first_to_run([waiter], patience=65)
    holder.process.send_signal(signal.SIGCONT)
    assert holder.release().outcome == "stored"
    assert waiter.release().status == 0


def test_a_reader_neither_holds_up_writers_nor_waits_for_them(team):
    with Service(team) as service:
        readers = [service.member(f"reader{i}", "--role", "reader") for i in range(2)]
        early = readers[0].start(*STEP).reach_latch()
        holder = service.member("ci", "--role", "writer").start(*STEP).reach_latch()
        late = readers[1].start(*STEP).reach_latch()
        waiter = service.member("other", "--role", "writer").start(*STEP)
        assert b"waiting for ci@" in waiter.process.stderr.readline()
        metrics = service.metrics()
        assert (metrics["hasrun_lease_holders"], metrics["hasrun_lease_waiters"]) == (1, 1)
        outcomes = [job.release().outcome for job in (early, late, holder)]
        assert outcomes == ["unstored", "unstored", "stored"]
        assert waiter.finish().outcome == "hit"
        assert service.metrics()["hasrun_lease_waiters_spared_total"] == 1
