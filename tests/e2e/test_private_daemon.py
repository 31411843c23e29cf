"""With no server configured, the first hit needs no set-up."""

import os
import stat
from pathlib import Path

import pytest

from tests.support.daemon import kill_and_wait
from tests.support.user import NONCE


@pytest.fixture
def loner(team):
    return team.user(server="")


def test_results_outlive_the_private_daemon(loner):
    first = loner.sh(NONCE)
    assert (first.outcome, loner.sh(NONCE).outcome) == ("stored", "hit")
    (pid,) = loner.private_daemon_pids()
    kill_and_wait(pid)
    again = loner.sh(NONCE)
    assert (again.outcome, again.out) == ("hit", first.out)


def test_twenty_clients_at_once_share_one_daemon(loner):
    jobs = [loner.start(f"echo {n} > {n}", "-o", str(n)) for n in range(20)]
    results = [job.finish() for job in jobs]
    assert [result.outcome for result in results] == ["stored"] * 20
    assert [result.err.count("\n") for result in results] == [1] * 20
    assert len(loner.private_daemon_pids()) == 1
    assert len(loner.entries()) == 20


def test_the_daemon_holds_on_to_nothing_of_its_starters(loner):
    with (loner / "log").open("w") as log:
        assert loner.hasrun("ls", pass_fds=[log.fileno()], stdin=b"").status == 0
    (pid,) = loner.private_daemon_pids()
    process = Path(f"/proc/{pid}")
    held = [os.path.realpath(link) for link in (process / "cwd", *(process / "fd").iterdir())]
    assert [path for path in held if path.startswith(str(loner.workspace))] == []
    assert os.readlink(process / "fd/0") == "/dev/null"


def test_the_daemon_outlives_its_starters_process_group(loner):
    loner.bash("$RUN -- true; kill -HUP 0")
    assert len(loner.private_daemon_pids()) == 1


def test_the_store_is_closed_to_other_users(loner):
    loner.sh("true", umask=0)
    (host,) = loner.home.glob(".cache/hasrun/*")
    for inner in (host / "store", host / "local"):
        assert any(stat.S_IMODE(p.stat().st_mode) == 0o700 for p in (inner, host, host.parent))


def test_two_users_have_a_cache_each(team, loner):
    assert [who.sh("true").outcome for who in (loner, team.user(server=""))] == ["stored"] * 2


def test_a_cache_directory_too_long_for_a_socket_address_works(loner):
    loner.env["XDG_CACHE_HOME"] = str(loner.home / ("long name " * 15))
    assert [loner.sh("true").outcome for _ in range(2)] == ["stored", "hit"]


def test_the_step_runs_when_no_daemon_can_start(loner):
    blocked = loner.write("plain", "") / "cache"
    result = loner.sh("echo ran", env={"XDG_CACHE_HOME": str(blocked)})
    assert (result.outcome, result.out) == ("unstored", "ran\n")
    assert result.err.count("\n") == 1
