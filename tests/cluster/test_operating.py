"""Setting a cluster up and looking after it, as docs/cluster.md says."""

import os
import shutil
import signal

import pytest

from tests.support.daemon import Daemon
from tests.support.postgres import running_postgres
from tests.support.service import http_get, spare_loopback_host
from tests.support.user import NONCE


def hasrund(cluster, *arguments, env=None):
    user = cluster.team.user(server="")
    return user.call("hasrund", *arguments, "--dir", "store", env=dict(cluster.env) | (env or {}))


@pytest.fixture
def secured(cluster):
    """Three daemons with TLS, the admin's join string, and a user for each socket."""
    addresses = [f"{spare_loopback_host()}:7433" for _ in range(3)]
    directories = [cluster.team.root / f"node{number}" for number in range(3)]
    init = cluster.team.user(server="").call(
        *("hasrund", "init", "--dir", directories[0], "--address", ",".join(addresses)),
        *cluster.flags,
        env=dict(cluster.env),
    )
    assert init.status == 0, init.err
    for directory in directories[1:]:
        directory.mkdir()
        for name in ("hasrund.toml", "hasrund.crt", "hasrund.key"):
            shutil.copy(directories[0] / name, directory)
    try:
        for directory, address in zip(directories, addresses, strict=True):
            cluster.daemons.append(Daemon(directory, address, env=cluster.env))
        yield init.out.strip()
    finally:
        for daemon in cluster.daemons:
            daemon.kill()


def through(cluster, number, join):
    """Someone whose join string names one daemon alone."""
    user = cluster.team.user(server="")
    everyone = ",".join(daemon.listen for daemon in cluster.daemons)
    assert everyone in join
    user.env["HASRUN_TOKEN"] = join.replace(everyone, cluster.daemons[number].listen)
    return user


def test_a_token_works_everywhere_at_once_and_so_does_its_revocation(cluster, secured):
    join = through(cluster, 0, secured).hasrun("admin", "token", "create", "alice").out.strip()
    alices = [through(cluster, number, join) for number in range(3)]
    assert [alice.sh("echo made").outcome for alice in alices] == ["stored", "hit", "hit"]
    admin = through(cluster, 1, secured)
    assert admin.hasrun("admin", "token", "revoke", "--user", "alice").status == 0
    for alice in alices:
        assert "revoked" in alice.hasrun("whoami").err


def test_a_daemon_that_slept_through_a_revocation_never_honours_the_token(cluster, secured):
    admin = through(cluster, 0, secured)
    alice = through(cluster, 2, admin.hasrun("admin", "token", "create", "alice").out.strip())
    assert alice.hasrun("whoami").status == 0
    sleeper = cluster.daemons[2].process.pid
    os.kill(sleeper, signal.SIGSTOP)
    assert admin.hasrun("admin", "token", "revoke", "--user", "alice").status == 0
    asking = alice.spawn("hasrun", "whoami")
    os.kill(sleeper, signal.SIGCONT)
    assert asking.finish().status == 125


def test_a_second_init_is_refused_since_it_would_make_another_key(cluster, secured):
    again = hasrund(cluster, "init", "--address", spare_loopback_host(), *cluster.flags)
    assert again.status != 0
    assert "copy hasrund.toml" in again.err


def test_a_shared_index_needs_a_bucket(cluster):
    refused = hasrund(cluster, "--postgres", cluster.url)
    assert (refused.status, "--bucket" in refused.err) == (2, True)


def test_a_store_of_its_own_is_not_mistaken_for_a_member(cluster):
    alone = cluster.team.start_daemon()
    alone.stop()
    alone.flags, alone.env = cluster.flags, dict(cluster.env)
    with pytest.raises(RuntimeError, match="hasrund migrate"):
        alone.start()


def test_no_password_is_taken_in_a_url_or_repeated(cluster):
    url = cluster.url.replace("hasrun@", "hasrun:sesame@")
    in_url = hasrund(cluster, "--postgres", url, "--bucket", cluster.bucket)
    assert (in_url.status, "PGPASSWORD" in in_url.err) == (2, True)
    wrong = hasrund(cluster, *cluster.flags, env={"PGPASSWORD": "sesame"})
    assert "password authentication failed" in wrong.err
    assert "sesame" not in in_url.err + wrong.err


def test_a_database_that_does_not_sync_is_refused(cluster):
    with running_postgres("fsync=off") as careless:
        flags = ["--postgres", careless.make_database(), "--bucket", cluster.bucket]
        assert "fsync = on" in hasrund(cluster, *flags, env=careless.env).err


def test_metrics_tell_of_the_database(cluster):
    address = f"{spare_loopback_host()}:9433"
    cluster.start(1).start(1, ["--metrics", address])
    metrics = http_get(f"http://{address}/metrics")
    assert "hasrun_postgres_up 1\n" in metrics
    assert "hasrun_postgres_daemons 2\n" in metrics
    assert cluster.postgres.password not in metrics


def test_a_dump_of_the_database_is_the_backup(cluster):
    cluster.start(1)
    step = (f"head -c 1M /dev/urandom > large; {NONCE} > small", "-o", "large", "-o", "small")
    assert cluster.user().sh(*step).outcome == "stored"
    refused = cluster.user().hasrun("admin", "backup", cluster.team.root / "backup")
    assert (refused.status, "docs/cluster.md" in refused.err) == (125, True)
    dump = cluster.team.root / "hasrun.dump"
    cluster.postgres.run("pg_dump", "--format=custom", "--file", dump, cluster.url)
    assert cluster.user().sh("echo later").outcome == "stored"
    cluster.daemons.pop().stop()

    cluster.url = cluster.postgres.make_database()
    cluster.postgres.run("pg_restore", "--exit-on-error", "--dbname", cluster.url, dump)
    adopted = hasrund(cluster, "adopt", *cluster.flags)
    assert adopted.status == 0, adopted.err
    cluster.start(1)
    assert cluster.admin("check", "--read", "all", "--repair")["problems"] == 0
    assert cluster.user().sh(*step).outcome == "hit"
    assert cluster.user().sh("echo later").outcome == "stored"
