"""`hasrund migrate`, as docs/bucket.md has it."""

import json
import os
import random
import shutil
import time

import pytest

from tests.support.bucket import MIB, gets_back, put_random
from tests.support.daemon import Daemon
from tests.support.files import snapshot
from tests.support.service import Service

STEP = ("mkdir out; seq 100000 > out/long; cat input > out/short", "-o", "out")


@pytest.fixture(params=["rocksdb", "postgres"])
def target(request, minio):
    """The settings and the environment of the new store."""
    settings = {"bucket": minio.make_bucket()}
    if request.param == "rocksdb":
        return settings, minio.env
    postgres = request.getfixturevalue("postgres")
    return settings | {"postgres": postgres.make_database()}, minio.env | postgres.env


def facts(admin):
    questions = [("admin", "ls"), ("admin", "quota"), ("admin", "token", "list"), ("ref", "ls")]
    answers = [admin.hasrun(*question, "--json") for question in questions]
    assert [answer.status for answer in answers] == [0] * len(questions)
    entries, quotas, *others = (json.loads(answer.stdout) for answer in answers)
    # Each index has its own idea of what a ref's row takes.
    return (
        entries,
        [quota | {"size_bytes": quota["size_bytes"] // 10**5} for quota in quotas],
        others,
    )


def test_a_migration_that_is_killed_again_and_again_loses_nothing(team, target):
    settings, env = target
    with Service(team) as service:
        ada, admin = service.member("ada"), team.user(server="")
        assert admin.hasrun("login", service.admin_join).status == 0
        ada.write("input", "text")
        step = ada.sh(*STEP)
        files = [put_random(ada, size) for size in (10, MIB, 9 * MIB, 2 * MIB, 20 * MIB)]
        assert ada.hasrun("ref", "set", "model@1", step.fingerprint).status == 0
        service.admin("pin", files[0][0])
        service.admin("quota", "pr", "--size", "5G", "--read-through", "default")
        before = facts(admin)

        old, new = service.directory, team.root / "new"
        new.mkdir()
        for name in ("hasrund.toml", "hasrund.crt", "hasrund.key"):
            shutil.copy(old / name, new)
        with (new / "hasrund.toml").open("a") as config:
            config.writelines(f'{key} = "{value}"\n' for key, value in settings.items())
        command = ("hasrund", "migrate", "--from", old, "--dir", new)
        assert "stop it first" in admin.call(*command, env=env).err
        service.daemon.stop()
        blobs = snapshot(old / "blobs")

        chance = random.Random(os.environ.get("HASRUN_TEST_SEED", "1"))
        patience, kills = 0.005, 0
        while True:
            job = admin.spawn(*command, env=env)
            time.sleep(patience)
            job.kill()
            if (result := job.finish()).status >= 0:
                break
            patience, kills = patience * chance.uniform(1.1, 1.5), kills + 1
        assert result.status == 0
        assert kills > 0
        assert snapshot(old / "blobs") == blobs

        service.daemon = Daemon(new, service.address, env=env)
        assert facts(admin) == before
        assert admin.hasrun("admin", "check", "--read", "all").status == 0
        assert all(gets_back(ada, stored) for stored in files)
        bob = team.user(server="")
        bob.write("input", "text")
        token = admin.hasrun("admin", "token", "create", "bob").out.strip()
        assert bob.sh(*STEP, env={"HASRUN_TOKEN": token}).outcome == "hit"


def test_a_bucket_is_not_added_to_a_store_whose_blobs_are_files(team, minio):
    user = team.user()
    stored = put_random(user, MIB)
    team.daemon.stop()
    flags = ("--dir", team.daemon.directory, "--bucket", minio.make_bucket())
    assert "hasrund migrate" in user.call("hasrund", *flags, env=minio.env).err
    for source, words in (
        (team.daemon.directory, "a new directory"),
        (user.home, "holds no store"),
    ):
        assert words in user.call("hasrund", "migrate", "--from", source, *flags, env=minio.env).err
    team.daemon.start()
    assert gets_back(user, stored)
