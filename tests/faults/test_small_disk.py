"""A real file system that fills up, under the daemon and under the client."""

import pytest

from tests.support.daemon import Daemon
from tests.support.disk import fill, small_disk
from tests.support.files import snapshot
from tests.support.service import eventually

MIB = 1 << 20


@pytest.fixture
def disk(team):
    with small_disk(team.root / "disk") as path:
        yield path


@pytest.fixture
def daemon(disk):
    daemon = Daemon(disk / "store", f"unix:{disk.parent}/socket")
    yield daemon
    daemon.kill()


def copy(user, content):
    user.write("in", content)
    (user / "out").unlink(missing_ok=True)
    result = user.sh("cp in out", "--no-observe", "-i", "in", "-o", "out")
    assert result.status == 0
    assert (user / "out").read_bytes() == content
    return result


def assert_sound(user):
    assert user.hasrun("admin", "check", "--read", "all").status == 0


def test_a_daemon_that_fills_its_disk_evicts_and_goes_on_storing(team, daemon, rng):
    user = team.user(server=daemon.address)
    for _ in range(18):
        assert copy(user, rng.randbytes(rng.choice([100_000, 3 * MIB]))).outcome == "stored"
    assert 0 < len(user.entries()) < 18
    assert_sound(user)


@pytest.mark.parametrize("restart", [False, True], ids=["running", "killed"])
def test_a_daemon_serves_from_a_full_disk_and_stores_once_there_is_room(
    team, disk, daemon, rng, restart
):
    user = team.user(server=daemon.address)
    kept = [rng.randbytes(size) for size in (1000, MIB)]
    for content in kept:
        assert copy(user, content).outcome == "stored"
    assert user.hasrun("admin", "pin", "--all").status == 0
    filler = fill(disk)
    if restart:
        daemon.kill()
        daemon.start()
    for size in (100_000, 3 * MIB):
        refused = copy(user, rng.randbytes(size))
        assert refused.outcome == "unstored"
        assert "disk is full" in refused.err or "No space left" in refused.err
    assert [copy(user, content).outcome for content in kept] == ["hit", "hit"]
    filler.unlink()
    eventually(lambda: copy(user, rng.randbytes(MIB)).outcome == "stored")
    assert [copy(user, content).outcome for content in kept] == ["hit", "hit"]
    assert_sound(user)


def fail_for_lack_of_room(user, disk, attempt):
    user.workspace = disk
    user.write("out/b", "mine")
    before = snapshot(disk)
    for room_bytes in (0, 8192, 3 * MIB):
        filler = fill(disk, room_bytes)
        result = attempt()
        filler.unlink()
        assert result.status != 0
        assert "No space left" in result.err
        assert snapshot(disk) == before, "the workspace has changed"


def test_a_restore_that_does_not_fit_leaves_the_workspace_as_it_was(user, teammate, disk, rng):
    step = ("mkdir out; echo a > out/a; cat in in > out/b", "--no-observe", "-i", "in", "-o", "out")
    (disk / "in").write_bytes(teammate.write("in", rng.randbytes(2 * MIB)).read_bytes())
    assert teammate.sh(*step).outcome == "stored"
    fail_for_lack_of_room(user, disk, lambda: user.sh(*step))
    assert user.sh(*step).outcome == "hit"


def test_the_harness_notices_a_copy_that_is_written_in_place(user, disk):
    with pytest.raises(AssertionError, match="has changed"):
        fail_for_lack_of_room(user, disk, lambda: user.bash("head -c 4M /dev/zero > out/b"))


@pytest.mark.parametrize("warm", [False, True], ids=["new", "in-use"])
def test_a_full_home_directory_stops_no_step(user, disk, rng, warm):
    user.env["XDG_CACHE_HOME"] = str(disk)
    if warm:
        copy(user, b"first")
    fill(disk)
    for _ in range(3):
        content = rng.randbytes(1000)
        assert [copy(user, content).outcome for _ in range(2)] == ["stored", "hit"]
    loud = user.sh("head -c 3000000 /dev/zero")
    assert (loud.status, loud.stdout) == (0, bytes(3_000_000))
