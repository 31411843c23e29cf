"""Which server is used, and that the work goes on without it."""

import os
import signal

import pytest

from tests.support.user import LATCH

STEP = ("echo made > out; echo ran", "-o", "out")


def assert_ran_with_one_warning(user, result):
    assert result.outcome == "unstored"
    assert result.out.endswith("ran\n")
    assert user.read("out") == "made\n"
    assert result.err.count("\n") == 1


@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_the_step_runs_while_the_server_is_down(team, transport):
    daemon = team.daemon if transport == "tcp" else team.start_daemon()
    user = team.user(server=daemon.address)
    daemon.kill()
    result = user.sh(*STEP)
    assert_ran_with_one_warning(user, result)
    assert daemon.listen.removeprefix("unix:") in result.err
    assert user.private_daemon_pids() == []
    daemon.start()
    assert user.sh(*STEP).outcome == "stored"


def test_the_step_runs_while_the_server_hangs(team, user):
    team.daemon.process.send_signal(signal.SIGSTOP)
    assert_ran_with_one_warning(user, user.sh(*STEP))


def test_the_result_stays_when_the_server_dies_during_the_run(team, user):
    job = user.start(f"{LATCH}; {STEP[0]}", *STEP[1:]).reach_latch()
    team.daemon.kill()
    assert_ran_with_one_warning(user, job.release())


def test_the_result_is_stored_when_the_server_restarts_during_the_run(team, user):
    job = user.start(f"{LATCH}; {STEP[0]}", *STEP[1:]).reach_latch()
    assert team.daemon.stop() == 0
    team.daemon.start()
    assert job.release().outcome == "stored"


def test_a_required_cache_that_is_down_stops_the_step(team, user):
    team.daemon.kill()
    result = user.sh(*STEP, "--require-cache")
    assert (result.status, result.out) == (125, "")


def test_other_commands_fail_while_the_server_is_down(team, user):
    team.daemon.kill()
    assert user.hasrun("has", "0" * 64).status == 125


def test_a_proxy_meant_for_the_web_is_not_used_for_loopback(team, user):
    stopped = team.start_daemon("127.0.0.1:0", ["--insecure"])
    stopped.kill()
    proxies = {"http_proxy": stopped.address, "https_proxy": stopped.address}
    assert user.sh(*STEP, env=proxies).outcome == "stored"


def test_the_environment_comes_before_the_users_config(team, user):
    other = team.start_daemon()
    user.write(user.home / ".config/hasrun/config.toml", f'server = "{other.address}"\n')
    user.sh("true", env={"HASRUN_SERVER": None})
    assert user.entries() == []
    assert len(team.user(server=other.address).entries()) == 1


def test_a_cloned_project_cannot_choose_a_server_that_the_user_has_not(team, user):
    newcomer = team.user(server="")
    newcomer.write("hasrun.toml", f'server = "{team.daemon.address}"\n')
    result = newcomer.sh("true")
    assert team.daemon.listen in result.err
    assert user.entries() == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_unix_socket_serves_its_owner_alone(team):
    daemon = team.start_daemon()
    assert team.user(server=daemon.address).sh(*STEP).outcome == "stored"
    assert team.user(server=daemon.address, uid=60001).sh(*STEP).outcome == "unstored"
