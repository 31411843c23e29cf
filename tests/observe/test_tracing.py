"""Being observed doesn't change what a command does."""

import os
import shutil

import pytest

from tests.support.user import LATCH

LIBC = "import ctypes; libc = ctypes.CDLL(None, use_errno=True)"


def test_process_substitution_gives_the_right_output_each_time(user):
    user.bash("echo a | gzip > a.gz; echo b | gzip > b.gz")
    for name in "abab":
        assert user.bash(f"$RUN -- sort <(zcat {name}.gz)").out == f"{name}\n"


def test_probes_stay_right_under_a_storm_of_signals(user):
    user.write("f", "")
    script = """trap : USR1
        (for n in $(seq 3000); do kill -USR1 $$; done) &
        for n in $(seq 3000); do [ -f f ] || echo wrong; done
        until wait; do :; done"""
    assert user.sh(script).out == ""


def test_a_step_can_be_stopped_and_continued(user):
    script = """sleep 100 &
        kill -STOP $!
        until grep -qi '^State:.t' /proc/$!/status; do :; done
        kill -TERM $!; kill -CONT $!
        wait $!; echo $?"""
    assert user.sh(script).out == "143\n"


def test_an_exec_from_a_thread_is_followed(user):
    code = "import os, threading as t; t.Thread(target=os.execlp, args=['cat', 'cat', 'f']).start()"
    for text in "12":
        user.write("f", text)
        assert user.run("--", "python3", "-c", code).out == text


def test_an_inner_run_is_observed_as_part_of_the_outer(user):
    for text, outcome in (("1", "stored"), ("2", "stored"), ("1", "hit")):
        user.write("f", text)
        result = user.sh("hasrun run -q -- cat f")
        assert (result.outcome, result.out) == (outcome, text)


def test_a_step_runs_unstored_where_tracing_is_not_possible(user):
    result = user.bash("strace -f -o /dev/null -e trace=none $RUN -- echo ran")
    assert (result.outcome, result.out) == ("unstored", "ran\n")
    assert "--no-observe" in result.err


def test_a_debugger_is_told_of_the_remedy(user):
    assert "--no-observe" in user.run("--", "strace", "-o", "/dev/null", "true").err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a setuid program for another")
def test_a_setuid_program_is_told_of_the_remedy(team, unprivileged):
    program = shutil.copy("/usr/bin/id", team.root)
    os.chown(program, 60002, 60002)
    os.chmod(program, 0o4755)
    result = unprivileged.sh(f"{program} -u")
    assert result.outcome == "unstored"
    assert "--no-observe" in result.err


def test_a_process_that_outlives_the_step_is_never_half_captured(user, teammate):
    step = "(sleep 0.3; echo late > out) > /dev/null 2>&1 &"
    result = user.sh(step)
    if result.outcome == "stored":
        assert teammate.sh(step).outcome == "hit"
        assert teammate.read("out") == "late\n"
    else:
        assert "--no-observe" in result.err


def test_killing_hasrun_ends_the_step(user):
    job = user.start(f"{LATCH}; echo went on > out").reach_latch()
    job.process.kill()
    job.finish()
    assert not (user / "out").exists()


def test_io_uring_is_not_offered(user):
    code = f"{LIBC}; libc.syscall(425, 1, 0); print(ctypes.get_errno())"
    assert user.run("--", "python3", "-c", code).out == "38\n"


def test_bad_pointers_and_overlong_paths_fail_as_usual(user):
    code = f"{LIBC}; print(*(libc.open(path, 0) for path in (0, 8, b'a/' * 9000)))"
    result = user.run("--", "python3", "-c", code)
    assert (result.status, result.out) == (0, "-1 -1 -1\n")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_step_with_very_many_files_hits(user, teammate):
    step = "cat in/* | wc -c; mkdir out; cd out; seq 5000 | xargs touch"
    for who, outcome in ((user, "stored"), (teammate, "hit")):
        who.bash("mkdir in; cd in; seq 25000 | split -l 1 -a 4")
        assert who.sh(step).outcome == outcome
    assert len(os.listdir(teammate / "out")) == 5000


@pytest.mark.parametrize("leak", ["exec 30>&1", "exec 200< /etc/os-release", "exec 50< <(true)"])
def test_a_leaked_descriptor_that_the_step_never_uses_does_not_prevent_hits(user, leak):
    outcomes = [user.bash(f"{leak}; $RUN -- sh -c 'echo x > out'").outcome for _ in range(2)]
    assert outcomes == ["stored", "hit"]
