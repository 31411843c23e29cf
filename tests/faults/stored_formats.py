"""Writes what users keep as a fixture for test_stored_formats.py.

Run `python -m tests.faults.stored_formats NAME` when a format changes.
"""

import hashlib
import sys
import tarfile
from pathlib import Path

from tests.support.api import Api, channel_to
from tests.support.service import Service
from tests.support.team import Team

STORED = Path(__file__).parent / "stored"
ACTION = {"hash": "a" * 64, "size_bytes": 1}
# Two are too large for the index, and one of those doesn't compress.
TREE = {
    "tree/small": b"small\n",
    "tree/sub/packed": b"one line of many\n" * 20_000,
    "tree/sub/plain": hashlib.shake_128(b"seed").digest(132_000),
}
SCRIPT = "cat in in > out; echo said"


def fill(service, kept):
    user = service.member("author")
    for name, content in TREE.items():
        user.write(name, content)
    user.write("in", "input\n")
    assert user.hasrun("put", "tree", "--label", "tree").status == 0
    observed = user.sh(SCRIPT, "--label", "observed")
    assert user.hasrun("ref", "set", "out@1", observed.fingerprint).status == 0
    (user / "out").unlink()
    assert user.sh(SCRIPT, "--lazy").outcome == "hit"
    (user / "out.hasrun").rename(kept / "out.hasrun")
    service.admin("quota", "other", "--size", "1G", "--read-through", "default")
    with channel_to(service) as channel:
        api = Api(channel)
        if "UpdateActionResult" in api.methods:
            fields = {"action_digest": ACTION, "action_result": {"stdout_raw": b"from an action"}}
            assert api.outcome("UpdateActionResult", service.admin_join, **fields).name == "OK"
            (kept / "has-action").touch()
    service.admin("backup", kept / "backup")
    # This is only in the index's log, as after a crash.
    service.admin("pin", "--label", "tree")
    service.daemon.kill()
    service.directory.rename(kept / "data")


def portable(member):
    if Path(member.name).name.startswith(("hasrund.", "socket")):
        return None
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    with Team() as team, Service(team, "--compression", "always") as service:
        (kept := team.root / "kept").mkdir()
        fill(service, kept)
        STORED.mkdir(exist_ok=True)
        with tarfile.open(STORED / f"{sys.argv[1]}.tar.xz", "x:xz") as archive:
            archive.add(kept, ".", filter=portable)
