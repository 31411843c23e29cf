"""The daemon's start doesn't depend on how much it holds."""

from pathlib import Path

import pytest

from scripts.project import build

ENTRIES = 200_000
MIB = 1 << 20


@pytest.fixture
def run_flags():
    return ["--no-observe"]


def bytes_read(daemon):
    lines = Path(f"/proc/{daemon.process.pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["rchar"])


@pytest.mark.slow
def test_a_full_store_restarts_without_reading_it_or_holding_it_in_memory(team, user):
    build(["bin/fill_bench"])
    daemon = team.daemon
    stored = user.sh("echo made > out", "-o", "out")
    daemon.stop()
    daemon.start()
    memory_when_empty = daemon.peak_memory_bytes()
    daemon.stop()
    fill = user.spawn("fill_bench", daemon.directory, str(ENTRIES), stored.fingerprint)
    assert fill.process.wait() == 0
    index_bytes = sum(file.stat().st_size for file in (daemon.directory / "index").iterdir())

    daemon.start()
    assert index_bytes > 20 * MIB
    assert bytes_read(daemon) < index_bytes / 10
    assert daemon.peak_memory_bytes() < memory_when_empty + 16 * MIB
    assert user.sh("echo made > out", "-o", "out").outcome == "hit"
