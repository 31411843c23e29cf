"""What an operator's PostgreSQL may be put through."""

import shutil

import pytest

from tests.cluster.load import Load
from tests.support.cluster import Cluster
from tests.support.disk import fill, small_disk
from tests.support.postgres import running_postgres
from tests.support.service import eventually
from tests.support.user import NONCE


@pytest.mark.timeout(600)
def test_promoting_a_synchronous_standby_loses_nothing(team, minio):
    with running_postgres() as primary, running_postgres(standby_of=primary) as standby:
        cluster = Cluster(team, primary, minio)
        primary.administer(
            "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()"
        )
        # The standby comes first, and is passed over.
        both = f"{standby.host},{primary.host}"
        cluster.url = cluster.url.replace(primary.host, both)
        with Load(cluster.start()) as load:
            load.go_on()
            primary.crash()
            standby.administer("SELECT pg_promote()")
            load.go_on()
        load.expect_nothing_lost()


def test_a_full_database_serves_hits_and_stores_again_once_there_is_room(team, minio, rng):
    def copy(user, content):
        user.write("in", content)
        result = user.sh(f"cp in out; {NONCE} > stamp", "-i", "in", "-o", "out", "-o", "stamp")
        assert (result.status, (user / "out").read_bytes()) == (0, content)
        return result

    with small_disk(team.root / "disk") as disk, running_postgres() as postgres:
        (tables := disk / "tables").mkdir()
        shutil.chown(tables, "nobody")
        team.root.chmod(0o711)
        cluster = Cluster(team, postgres, minio)
        postgres.administer(
            f"CREATE TABLESPACE small LOCATION '{tables}'",
            f"ALTER DATABASE {cluster.url.rpartition('/')[2]} SET TABLESPACE small",
        )
        user, kept = cluster.start(1).user(), rng.randbytes(100_000)
        assert copy(user, kept).outcome == "stored"
        filler = fill(disk)
        refused = copy(user, rng.randbytes(100_000))
        assert (refused.outcome, "No space left" in refused.err) == ("unstored", True)
        assert copy(cluster.user(), kept).outcome == "hit"
        filler.unlink()
        eventually(lambda: copy(user, rng.randbytes(100_000)).outcome == "stored")
        assert cluster.admin("check", "--read", "all")["problems"] == 0


def test_users_text_stays_text_in_every_statement(cluster):
    text = "'); DROP TABLE entries; --\\'$1%s\"{,}\udcff"
    user = cluster.start(1).user()
    command = ["sh", "-c", 'echo made > "$0"', text]
    stored = user.run("--label", text, "-p", f"key={text}", "-o", text, "--", *command)
    name = "x');DELETE/**/FROM/**/refs;--%@1"
    assert user.hasrun("ref", "set", name, stored.fingerprint).status == 0
    assert name in user.hasrun("ref", "ls", "--json").out
    assert [entry["fingerprint"] for entry in user.entries("--label", text)] == [stored.fingerprint]
    assert user.entries("--label", "' OR ''='") == []
    assert user.hasrun("lineage", "--", text).status == 0
    cluster.admin("evict", "--label", text, "--force")
    assert cluster.sql("SELECT count(*) FROM entries") == "0"
