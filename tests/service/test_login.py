"""Where a client keeps its token, and where it sends it."""

import json
import socket
import stat

import pytest

from tests.support.service import Service, secret_of

STEP = ("echo made > out", "-o", "out")


@pytest.fixture
def newcomer(team):
    return team.user(server="")


@pytest.fixture
def other(team):
    with Service(team) as other:
        yield other


def identity(user, **env):
    result = user.hasrun("whoami", "--json", env=env)
    assert result.status == 0, result.err
    found = json.loads(result.out)
    return found["server"], found["token"] and found["token"]["user"]


def calls(service):
    return sum(n for series, n in service.metrics().items() if "hasrun_calls_total" in series)


def test_a_login_is_private_to_the_user(service, newcomer):
    newcomer.umask = 0
    join = service.token("alice")
    login = newcomer.hasrun("login", join)
    assert "alice, writer of default" in login.out
    assert secret_of(join) not in login.out + login.err
    assert stat.S_IMODE((newcomer.home / ".config/hasrun/logins").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "paste",
    [
        lambda join: f"\ufeff{join}\r\n",
        lambda join: f'  "{join}"  ',
        lambda join: f"{join[:60]}\n{join[60:]}\n",
        lambda join: f"$ hasrun login '{join}'",
    ],
)
def test_a_join_string_works_as_people_paste_it(service, newcomer, paste):
    assert newcomer.hasrun("login", stdin=paste(service.token("alice")).encode()).status == 0
    assert identity(newcomer) == (service.address, "alice")


def test_a_bad_join_string_is_neither_kept_nor_shown(service, newcomer):
    join = service.token("alice")
    secret = secret_of(join)
    for bad in ["", secret, join[:-20], join[:20] + join[22:], join.replace(secret, secret[:-1])]:
        for result in [
            newcomer.hasrun("login", stdin=bad.encode()),
            newcomer.hasrun("ls", env={"HASRUN_TOKEN": bad or "x"}),
        ]:
            assert result.status == 125
            assert "join string" in result.err
            assert secret[:20] not in result.err
    assert secret not in newcomer.hasrun("ls", env={"HASRUN_SERVER": join}).err
    service.admin("token", "revoke", join)
    assert "revoked" in newcomer.hasrun("login", join).err
    assert not (newcomer.home / ".config/hasrun/logins").exists()


def test_the_latest_login_is_the_default_until_logout(service, other):
    alice = service.member("alice")
    alice.hasrun("login", other.token("alice2"))
    assert identity(alice) == (other.address, "alice2")
    assert identity(alice, HASRUN_SERVER=f"https://{service.address}/")[1] == "alice"
    assert alice.hasrun("logout").status == 0
    assert identity(alice) == (service.address, "alice")
    assert alice.hasrun("logout", service.address).status == 0
    assert identity(alice) == ("", None)


def test_login_says_when_something_else_chooses_the_server(service, user):
    assert "won't use this login" in user.hasrun("login", service.token("alice")).err


def test_a_job_needs_only_the_variable(service, newcomer):
    job = {"HASRUN_TOKEN": service.token("ci") + "\n"}
    assert newcomer.sh(*STEP, env=job).outcome == "stored"
    assert newcomer.sh(*STEP, env=job | {"HASRUN_SERVER": service.address}).outcome == "hit"
    assert not (newcomer.home / ".config").exists()


def test_observed_jobs_with_different_tokens_share_results(service):
    outcomes = []
    for name in ("one", "other"):
        job = service.team.user(server="")
        job.run_flags.clear()
        outcomes.append(job.sh(*STEP, env={"HASRUN_TOKEN": service.token(name)}).outcome)
    assert outcomes == ["stored", "hit"]


def test_a_cloned_project_chooses_only_among_logins(service, other):
    alice = service.member("alice")
    alice.write("hasrun.toml", f'\nserver = "{other.address}"\n')
    refused = alice.sh(*STEP)
    assert refused.status == 125
    assert "hasrun.toml:2" in refused.err
    assert "hasrun login" in refused.err
    assert identity(alice, HASRUN_TOKEN=service.token("ci")) == (service.address, "ci")
    assert calls(other) == 0

    alice.hasrun("login", other.token("alice2"))
    alice.hasrun("login", service.token("alice3"))
    assert identity(alice) == (other.address, "alice2")


def test_a_server_with_another_key_gets_no_call(service, other, newcomer):
    join = service.token("alice")
    result = newcomer.sh(*STEP, env={"HASRUN_TOKEN": join, "HASRUN_SERVER": other.address})
    assert result.outcome == "unstored"
    assert "key is not the one" in result.err
    redirected = join.replace(service.address, other.address)
    assert "key is not the one" in newcomer.hasrun("login", redirected).err
    assert calls(other) == 0


@pytest.mark.parametrize("given_by", ["login", "variable"])
def test_a_token_never_goes_over_plain_tcp(service, given_by):
    join = service.token("alice")
    alice = service.team.user(server="")
    if given_by == "login":
        alice.hasrun("login", join)
    else:
        alice.env["HASRUN_TOKEN"] = join
    service.daemon.stop()
    with socket.create_server((service.host, 7433)) as listener:
        job = alice.spawn("hasrun", "ls", env={"HASRUN_SERVER": f"http://{service.address}"})
        connection, _ = listener.accept()
        with connection:
            # HTTP/2's empty SETTINGS frame, upon which the client makes its call.
            connection.sendall(bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]))
            sent = b""
            while b"user-agent" not in sent:
                sent += (piece := connection.recv(65536))
                assert piece
            job.kill()
            while piece := connection.recv(65536):
                sent += piece
    assert b"ListEntries" in sent
    assert b"authorization" not in sent
    assert secret_of(join).encode() not in sent


def test_someone_who_has_not_logged_in_is_told_to(service):
    result = service.team.user(server=service.address).sh(*STEP)
    assert result.outcome == "unstored"
    assert "hasrun login" in result.err
