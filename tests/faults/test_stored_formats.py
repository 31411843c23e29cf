"""Whatever an earlier build stored, this one opens whole."""

import json
import subprocess

import grpc
import pytest

from scripts.project import BIN
from tests.faults.stored_formats import ACTION, STORED, TREE
from tests.support.api import Api


def report(user, *command):
    result = user.hasrun(*command, "--json")
    assert result.status == 0, result.err
    return json.loads(result.stdout)


@pytest.mark.parametrize("source", ["data", "backup"])
@pytest.mark.parametrize("fixture", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_an_earlier_store_opens_whole(team, fixture, source):
    subprocess.run(["tar", "-xf", fixture, "-C", team.root, "--no-overwrite-dir"], check=True)
    directory = team.root / "store0"
    if source == "data":
        (team.root / "data").rename(directory)
    else:
        restore = ["restore", "--from", team.root / "backup", "--dir", directory, "--keep-tokens"]
        subprocess.run([BIN / "hasrund", *restore], check=True)
    daemon = team.start_daemon()
    user = team.user(server=daemon.address)
    assert report(user, "admin", "check", "--read", "all")["problems"] == 0

    tree = report(user, "admin", "ls", "--label", "tree")[0]
    assert tree["pinned"] == (source == "data")
    assert user.hasrun("get", tree["fingerprint"]).status == 0
    assert {name: (user / name).read_bytes() for name in TREE} == TREE

    (team.root / "out.hasrun").rename(user / "out.hasrun")
    assert user.hasrun("get", "out").status == 0
    assert user.read("out") == "input\ninput\n"
    assert "cat in in" in user.hasrun("show", "out@1").out
    assert "observed" in user.hasrun("lineage", "out").out
    assert "author" in user.hasrun("admin", "token", "list").out
    other = team.user(server=daemon.address)
    assert other.hasrun("has", tree["fingerprint"], env={"HASRUN_NAMESPACE": "other"}).status == 0

    if (team.root / "has-action").exists():
        with grpc.insecure_channel(
            daemon.address, [("grpc.default_authority", "localhost")]
        ) as channel:
            api = Api(channel)
            request = api.request("GetActionResult", action_digest=ACTION, inline_stdout=True)
            assert b"from an action" in next(api.open("GetActionResult", None, iter([request])))

    assert user.sh("echo new").outcome == "stored"
    user.hasrun("admin", "evict", "--all", "--force")
    assert report(user, "admin", "ls", "--all") == []


def test_the_format_of_new_stores_has_a_fixture(team):
    kept = [
        subprocess.check_output(["tar", "-xOf", path, "./data/format"], text=True)
        for path in STORED.iterdir()
    ]
    assert (team.daemon.directory / "format").read_text() in kept
