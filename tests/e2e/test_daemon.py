"""hasrund as a process: starting, stopping and being killed."""

import stat
import subprocess
import time

import pytest

from scripts.project import BIN
from tests.support.daemon import PATIENCE_SECONDS


def hasrund(*arguments):
    command = [BIN / "hasrund", "--idle-exit", "100ms", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_an_idle_daemon_exits_and_leaves_a_private_directory_without_a_socket(team):
    directory = team.root / "a 100%41 odd name"
    directory.mkdir(0o755)
    result = hasrund("--dir", directory)
    assert result.returncode == 0
    assert f"listening on unix:{directory}/socket" in result.stderr
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    assert not (directory / "socket").exists()


def test_a_second_daemon_takes_neither_directory_nor_socket_nor_port(team):
    first = team.start_daemon()
    assert hasrund("--dir", first.directory, "--listen", first.listen).returncode == 3
    for address in (first.listen, team.daemon.listen):
        result = hasrund("--dir", team.root / "second", "--insecure", "--listen", address)
        assert result.returncode == 1
        assert address.removeprefix("unix:") in result.stderr
    assert team.user(server=first.address).entries() == []


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("thesis.tex", "mine", "not a hasrun data directory"),
        ("format", "hasrun data directory 99\n", "format 99"),
    ],
)
def test_a_directory_that_it_cannot_read_is_left_as_it_is(team, name, content, words):
    directory = team.root / "other"
    directory.mkdir()
    (directory / name).write_text(content)
    assert words in hasrund("--dir", directory).stderr
    assert [path.name for path in directory.iterdir()] == [name]


def test_a_file_in_the_sockets_place_is_kept(team):
    path = team.root / "notes"
    path.write_text("mine")
    assert "not a socket" in hasrund("--dir", team.root / "d", "--listen", f"unix:{path}").stderr
    assert path.read_text() == "mine"


def test_a_kill_during_an_upload_leaks_no_space(team):
    daemon = team.start_daemon()
    user = team.user(server=daemon.address)
    kept = "yes | head -c 200000 > kept"
    user.sh(kept, "-o", "kept")
    job = user.start("head -c 300M /dev/zero > large", "-o", "large")
    wait_until(lambda: any(daemon.directory.glob("uploads/*")))
    daemon.kill()
    job.kill()
    (blob,) = daemon.directory.glob("blobs/*/*-200000-*")
    unindexed = blob.with_name(blob.name[:-16] + "0" * 16)
    unindexed.write_bytes(blob.read_bytes())
    daemon.start()
    wait_until(lambda: not any(daemon.directory.glob("uploads/*")) and not unindexed.exists())
    assert user.sh(kept, "-o", "kept").outcome == "hit"
    assert user.hasrun("admin", "check", "--read", "all").status == 0
