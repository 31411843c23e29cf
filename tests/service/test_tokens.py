"""What each token allows, as people meet it."""

import json
import os

import pytest

from tests.support.service import eventually, secret_of
from tests.support.user import LATCH, NONCE

STEP = ("echo made > out", "-o", "out")
LARGE_STEP = ("head -c 5000000 /dev/urandom > out", "-o", "out")


def one_line(result):
    (line,) = result.err.splitlines()
    return line


def tokens(user):
    return json.loads(user.hasrun("admin", "token", "list", "--json").out)


def test_members_share_results_under_their_tokens_names(service):
    alice, bob = service.member("alice"), service.member("bob")
    assert alice.sh(*LARGE_STEP, env={"USER": "bob"}).outcome == "stored"
    hit = bob.sh(*LARGE_STEP)
    assert hit.outcome == "hit"
    assert bob.read("out") == alice.read("out")
    assert "run by alice@" in hit.err


@pytest.mark.parametrize("step", [("echo new > out", "-o", "out"), LARGE_STEP])
def test_a_reader_gets_hits_and_uploads_nothing(service, step):
    service.member("alice").sh(*STEP)
    reader = service.member("guest", "--role", "reader")
    assert reader.sh(*STEP).outcome == "hit"
    (reader / "out").unlink()
    miss = reader.sh(*step)
    assert (miss.outcome, miss.report["bytes_uploaded"]) == ("unstored", 0)
    assert "read-only" in one_line(miss)
    assert reader.read("out")
    assert not any("DENIED" in series for series in service.metrics())


def test_a_secrets_prefix_grants_nothing(service):
    join = service.token("guest", "--role", "reader").replace(":reader-", ":writer-")
    guest = service.team.user(server="")
    assert guest.sh(*STEP, env={"HASRUN_TOKEN": join}).outcome == "unstored"
    assert service.operator.entries() == []


@pytest.mark.parametrize("role", ["reader", "writer"])
def test_with_a_revoked_token_the_step_runs_with_one_warning(service, role):
    alice = service.member("alice", "--role", role)
    service.operator.sh(*STEP)
    service.admin("token", "revoke", "--user", "alice")
    result = alice.sh(*STEP)
    assert (result.outcome, alice.read("out")) == ("unstored", "made\n")
    assert "revoked" in one_line(result)
    assert alice.sh(*STEP, "--require-cache").status == 125


def test_with_an_expired_token_the_step_runs_with_one_warning(service):
    alice = service.team.user(server="")
    alice.env["HASRUN_TOKEN"] = service.token("alice", "--expires", "1s")
    eventually(lambda: alice.hasrun("whoami").status != 0)
    result = alice.sh(*STEP)
    assert (result.outcome, alice.read("out")) == ("unstored", "made\n")
    assert "expired" in one_line(result)
    assert "(expired)" in service.admin("token", "list")


def test_a_token_revoked_during_a_step_stores_nothing(service):
    job = service.member("alice").start(f"{LATCH}; echo made > out", "-o", "out").reach_latch()
    service.admin("token", "revoke", "--user", "alice")
    assert "revoked" in job.release().reason
    assert service.operator.entries() == []


def test_tokens_and_revocations_outlast_a_crash(service):
    alice, leaked = service.member("alice"), service.token("bob")
    service.admin("token", "revoke", leaked)
    service.daemon.kill()
    service.daemon.start()
    assert alice.hasrun("whoami").status == 0
    assert "revoked" in alice.hasrun("whoami", env={"HASRUN_TOKEN": leaked}).err


def test_the_daemon_keeps_no_secret(service):
    joins = [service.admin_join, service.token("alice")]
    for join in joins:
        assert service.team.user(server="").sh(NONCE, env={"HASRUN_TOKEN": join}).status == 0
    service.admin("token", "revoke", joins[1])
    kept = service.admin("token", "list", "--json").encode()
    service.daemon.stop()
    kept += "".join(service.daemon.log).encode()
    kept += b"".join(path.read_bytes() for path in service.directory.rglob("*") if path.is_file())
    for join in joins:
        digits = secret_of(join).partition("-")[2]
        assert digits.encode() not in kept
        assert bytes.fromhex(digits) not in kept


def test_a_step_that_prints_a_join_string_is_not_stored(service):
    alice = service.member("alice")
    alice.write("join", service.token("bob"))
    assert alice.sh("cat join").outcome == "unstored"


def test_an_untrusted_jobs_results_never_reach_trusted_readers(service):
    service.admin("quota", "pulls", "--read-through", "default")
    alice, job = service.member("alice"), service.member("ci", "--namespace", "pulls")
    known = (f"{NONCE} > out", "-o", "out")
    new = (f"{NONCE} > new", "-o", "new")

    assert alice.sh(*known).outcome == "stored"
    trusted = alice.read("out")
    assert (job.sh(*known).outcome, job.read("out")) == ("hit", trusted)
    assert job.sh(*known, "--refresh").outcome == "stored"
    assert job.sh(*new).outcome == "stored"
    direct = job.sh(*new, "--refresh", env={"HASRUN_NAMESPACE": "default"})
    assert "not for the namespace" in one_line(direct)

    bob = service.member("bob")
    assert (bob.sh(*known).outcome, bob.read("out")) == ("hit", trusted)
    assert bob.sh(*new).outcome == "stored"
    assert bob.read("new") != job.read("new")


def test_a_token_for_several_namespaces_defaults_to_the_first(service):
    alice = service.member("alice", "--namespace", "lab,ci")
    assert alice.sh(*STEP).outcome == "stored"
    assert alice.sh(*STEP, env={"HASRUN_NAMESPACE": "lab"}).outcome == "hit"
    assert alice.sh(*STEP, env={"HASRUN_NAMESPACE": "ci"}).outcome == "stored"


def test_a_namespaces_admin_cannot_touch_others(service):
    service.member("alice").sh(*STEP)
    service.token("both", "--namespace", "lab", "--namespace", "default")
    head = service.member("head", "--role", "admin", "--namespace", "lab")
    assert head.hasrun("admin", "token", "create", "student").status == 0
    assert [(t["user"], t["namespaces"]) for t in tokens(head)] == [
        ("head", ["lab"]),
        ("student", ["lab"]),
    ]
    before = tokens(service.operator)
    for command in [
        "token create x --namespace default",
        "token create x --namespace lab,default",
        "token create x --all-namespaces",
        "token revoke --user alice",
        "token revoke --user both",
        f"token revoke {before[0]['id']}",
        "quota lab --read-through default",
        "evict --all-namespaces --user alice",
    ]:
        refused = head.hasrun("admin", *command.split())
        assert refused.status == 125, command
        assert "--help" not in refused.err
    assert tokens(service.operator) == before
    assert len(service.operator.entries()) == 1
    assert json.loads(head.hasrun("stats", "--json").out)["store"] is None


def test_a_token_never_outlasts_the_one_that_made_it(service):
    head = service.member("head", "--role", "admin", "--expires", "1h")
    head.hasrun("admin", "token", "create", "student", "--expires", "never")
    own, made = tokens(head)
    assert made["expires"] == own["expires"] is not None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["create"], "name one user"),
        (["create", ""], "can't name a user"),
        (["create", "a\x1b[2Jb"], "can't name a user"),
        (["create", "a", "--role", "root"], "reader, writer or admin"),
        (["create", "a", "--expires", "30"], "30d"),
        (["create", "a", "--expires", "0"], "never"),
        (["create", "a", "--expires", "99999999999999999999y"], "100 years"),
        (["create", "a", "--namespace", "a b"], "can't name a namespace"),
        (["create", "a", "--namespace", "a", "--all-namespaces"], "not both"),
        (["revoke"], "--user"),
        (["revoke", os.fsdecode(b"\xff")], "token list"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(service, arguments, words):
    result = service.operator.hasrun("admin", "token", *arguments)
    assert (result.status, result.out) == (125, "")
    assert words in one_line(result)
    assert len(tokens(service.operator)) == 1


def test_a_daemon_without_tls_issues_no_tokens(user):
    assert "hasrund init" in user.hasrun("admin", "token", "create", "alice").err
