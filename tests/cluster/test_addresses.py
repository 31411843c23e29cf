"""A server with several addresses: how they are named, and which one is used."""

import json
import signal
import socket
from contextlib import closing

import pytest

from tests.support.service import Service, spare_loopback_host


def dead_address():
    return f"{spare_loopback_host()}:7433"


@pytest.fixture
def silent_address():
    """Takes connections and says nothing."""
    with closing(socket.create_server((spare_loopback_host(), 0))) as listener:
        yield "{}:{}".format(*listener.getsockname())


@pytest.fixture
def service(team):
    """The one daemon that is up, of a cluster of three."""
    host = spare_loopback_host()
    members = [f"{host}:7433", dead_address(), dead_address()]
    with Service(team, "--address", ",".join(members), host=host) as service:
        service.members = members
        yield service


def server_of(user, **options):
    result = user.hasrun("whoami", "--json", **options)
    return json.loads(result.stdout)["server"] if result.status == 0 else result.err


def test_dead_and_silent_addresses_fail_no_call(team, silent_address):
    others = [dead_address(), silent_address]
    user = team.user(server=", ".join([*(f"http://{a}" for a in others), team.daemon.address]))
    script = ("echo made > out", "-o", "out", "--require-cache")
    assert [user.sh(*script).outcome for _ in range(12)] == ["stored"] + ["hit"] * 11


def test_calls_are_spread_over_the_addresses(team):
    # Unlike a cluster's, these daemons have a store each, which shows who was called.
    daemons = [team.start_daemon("127.0.0.1:0", ["--insecure"]) for _ in range(2)]
    user = team.user(server=",".join(daemon.address for daemon in daemons))
    for number in range(30):
        assert user.sh(f"echo {number}", "--no-observe").outcome == "stored"
    assert all(team.user(server=daemon.address).entries() for daemon in daemons)


def test_a_lookup_that_gets_no_answer_goes_to_another_daemon(team):
    # A Unix socket takes a connection even if its daemon is frozen.
    frozen, alive = team.start_daemon(), team.start_daemon()
    assert team.user(server=alive.address).sh("echo made").outcome == "stored"
    frozen.process.send_signal(signal.SIGSTOP)
    users = [team.user(server=f"{frozen.address},{alive.address}") for _ in range(8)]
    jobs = [user.start("echo made", "--require-cache") for user in users]
    assert {job.finish().outcome for job in jobs} == {"hit"}


def test_with_every_address_dead_the_step_runs(team):
    result = team.user(server=f"http://{dead_address()},http://{dead_address()}").sh("echo ran")
    assert (result.outcome, result.out) == ("unstored", "ran\n")
    assert "is unavailable: can't connect" in result.reason


def test_a_join_string_carries_every_address(service):
    listed = ",".join(service.members)
    assert service.admin_join.endswith("@" + listed)
    user = service.member("ada")
    assert server_of(user) == listed
    assert user.sh("echo made").outcome == "stored"
    job = service.team.user(server="")
    assert job.sh("echo made", env={"HASRUN_TOKEN": service.token("ci").strip()}).outcome == "hit"
    assert user.hasrun("logout", service.members[1]).status == 0
    assert "aren't logged in" in user.hasrun("logout").err


def test_a_project_chooses_only_among_the_addresses_of_a_login(service):
    user = service.member("ada")
    user.write("hasrun.toml", f"server = {json.dumps(service.members[:2])}\n")
    assert server_of(user) == ",".join(service.members[:2])
    user.write("hasrun.toml", f'server = "{service.members[0]}, {dead_address()}"\n')
    assert "a project can only choose a server that you use" in server_of(user)


def test_a_login_for_one_address_serves_others_that_have_its_key(team):
    with Service(team) as ours, Service(team) as stranger:
        user = ours.member("ada")
        listed = [stranger.address, ours.address]
        user.write(user.home / ".config/hasrun/config.toml", f"server = {json.dumps(listed)}\n")
        assert {server_of(user) for _ in range(8)} == {",".join(listed)}
        assert not [name for name in stranger.metrics() if "GetCaller" in name]


def test_a_token_is_not_risked_on_a_list_with_a_plain_address(service):
    user = service.member("ada")
    mixed = {"HASRUN_SERVER": f"{service.members[0]},http://{dead_address()}"}
    assert "mixes kinds of address" in server_of(user, env=mixed)
