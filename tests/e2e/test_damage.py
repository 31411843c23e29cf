"""What comes back is whole and private, whatever happened to other copies."""

import os
import random
import stat

import pytest

from tests.support.files import displaced, snapshot
from tests.support.user import NONCE

MIB = 1 << 20


@pytest.mark.parametrize("size", [10, 3 * MIB])
def test_editing_a_restored_file_changes_no_other_copy(team, user, teammate, size):
    step = (f"head -c {size} /dev/urandom > out; cp out twin", "-o", "out", "-o", "twin")
    assert user.sh(*step).outcome == "stored"
    original = (user / "out").read_bytes()
    assert teammate.sh(*step).outcome == "hit"
    for who in (user, teammate):
        assert not (who / "out").is_symlink()
        assert (who / "out").stat().st_nlink == 1
        who.bash("echo more >> out")
        assert (who / "twin").read_bytes() == original
    for who in (team.user(), teammate):
        assert who.sh(*step).outcome == "hit"
        assert (who / "out").read_bytes() == original


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.chmod(0o600)
    path.write_bytes(content)


def truncate(path):
    path.chmod(0o600)
    os.truncate(path, MIB)


@pytest.mark.parametrize("damage", [os.unlink, flip_a_byte, truncate])
@pytest.mark.parametrize("output", ["d/out", "d"])
def test_a_damaged_blob_makes_the_step_run_and_that_repairs_it(
    team, user, teammate, damage, output
):
    size = 5 * MIB + 123
    step = (f"mkdir -p d; seq 1000000 | head -c {size} > d/out", "-o", output)
    assert user.sh(*step).outcome == "stored"
    (blob,) = team.daemon.directory.glob(f"blobs/*/*-{size}-*")
    damage(blob)
    for who, outcome in ((teammate, "stored"), (team.user(), "hit")):
        assert who.sh(*step).outcome == outcome
        assert snapshot(who.workspace) == snapshot(user.workspace)


def test_a_hundred_writers_and_readers_each_get_a_whole_result(team):
    script = f'id=$({NONCE}); echo "$id"; echo "$id" > out/a; yes "$id" | head -n 9000 > out/b'
    users = [team.user() for _ in range(100)]
    jobs = [
        user.start(script, "-o", "out/", *(["--refresh"] if number % 3 == 0 else []))
        for number, user in enumerate(users)
    ]
    for user, job in zip(users, jobs, strict=True):
        result = job.finish()
        assert result.status == 0
        assert user.read("out/a") == result.out
        assert user.read("out/b") == result.out * 9000
    assert len(users[0].entries()) == 1
    assert team.user().sh(script, "-o", "out/").outcome == "hit"


@pytest.mark.parametrize("size", [50_000, 300_000], ids=["batched", "streamed"])
def test_only_the_missing_half_of_a_tree_moves(user, teammate, size):
    step = (f"for n in $(seq 20); do head -c {size} /dev/urandom > out/$n; done", "-o", "out/")
    assert user.sh(*step).outcome == "stored"
    assert teammate.sh(*step).report["bytes_downloaded"] >= 20 * size
    for number in random.Random(1).sample(range(1, 21), 10):
        (teammate / f"out/{number}").unlink()
    again = teammate.sh(*step)
    assert again.outcome == "hit"
    assert snapshot(teammate / "out") == snapshot(user / "out")
    assert 10 * size <= again.report["bytes_downloaded"] < 12 * size


SHAPES = """
    cd out
    echo a > plain; chmod 644 plain
    echo b > program; chmod 755 program
    echo c > setuid; chmod 4755 setuid
    : > nothing
    mkdir empty; mkdir -p deep/er/empty
    ln -s plain link; ln -s missing dangling
"""
OUTWARD_LINKS = "ln -s ../.. deep/up; ln -s /etc absolute"


def test_executable_bits_and_shapes_come_back_and_setuid_does_not(user, teammate):
    assert user.sh(SHAPES + OUTWARD_LINKS, "-o", "out/").outcome == "stored"
    assert teammate.sh(SHAPES + OUTWARD_LINKS, "-o", "out/").outcome == "hit"
    assert snapshot(teammate / "out") == snapshot(user / "out")
    modes = {"plain": 0o644, "program": 0o755, "setuid": 0o755, "empty": 0o755, ".": 0o755}
    assert {name: stat.S_IMODE((teammate / "out" / name).stat().st_mode) for name in modes} == modes


def test_each_shape_can_be_an_output_by_itself(user, teammate):
    names = ["plain", "program", "nothing", "empty", "link", "dangling"]
    flags = [word for name in names for word in ("-o", f"out/{name}")]
    assert user.sh(SHAPES, *flags).outcome == "stored"
    assert teammate.sh(SHAPES, *flags).outcome == "hit"
    made, restored = snapshot(user / "out"), snapshot(teammate / "out")
    assert [restored[name] for name in names] == [made[name] for name in names]


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_restored_files_obey_the_callers_umask(user, teammate, umask):
    user.sh(SHAPES, "-o", "out/")
    assert teammate.sh(SHAPES, "-o", "out/", umask=umask).outcome == "hit"
    for name, mode in {"plain": 0o666, "program": 0o777, "empty": 0o777, ".": 0o777}.items():
        assert stat.S_IMODE((teammate / "out" / name).stat().st_mode) == mode & ~umask


def test_a_read_only_output_can_be_replaced(unprivileged):
    script = "mkdir out/sub; echo $N > out/sub/n; chmod -R a-w out"
    for number, outcome in (("1", "stored"), ("2", "stored"), ("2", "hit"), ("1", "hit")):
        result = unprivileged.sh(script, "-e", "N", "-o", "out/", env={"N": number})
        assert result.outcome == outcome
        assert unprivileged.read("out/sub/n") == f"{number}\n"
    assert set(snapshot(unprivileged.workspace)) == {"out", "out/sub", "out/sub/n"}
    assert displaced(unprivileged.workspace) == []
