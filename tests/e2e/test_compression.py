"""Compression changes what travels and what is stored, and never what comes back."""

import random

import pytest

from tests.support.files import csv_text, snapshot
from tests.support.relay import Throttle, Tripwire, relay

MIB = 1 << 20
COPY = ("cp -r made out", "-o", "out")


@pytest.fixture
def run_flags():
    """Observing has no part in transfers."""
    return ["--no-observe"]


def stored_files(daemon):
    return [path for path in (daemon.directory / "blobs").rglob("*") if path.is_file()]


def fill(user, contents):
    for number, content in enumerate(contents):
        user.write(f"made/{number}", content)


def assert_restored(user, teammate):
    assert teammate.sh(*COPY).outcome == "hit"
    assert snapshot(teammate / "out") == snapshot(user / "made")


@pytest.mark.parametrize("writer", ["always", "never"])
@pytest.mark.parametrize("server", ["auto", "always", "never"])
def test_any_settings_give_the_same_bytes(team, writer, server):
    daemon = team.start_daemon("127.0.0.1:0", ["--insecure", "--compression", server])
    chance = random.Random(1)
    user = team.user(server=daemon.address)
    user.env["HASRUN_COMPRESSION"] = writer
    mixed = csv_text(chance, MIB + 7) + chance.randbytes(2 * MIB) + bytes(3 * MIB)
    fill(user, [mixed, b"", *(csv_text(chance, size) for size in (1, 4096, 200_000, MIB))])
    assert user.sh(*COPY).outcome == "stored"
    for reader in ("auto", "always", "never"):
        teammate = team.user(server=daemon.address)
        teammate.env["HASRUN_COMPRESSION"] = reader
        assert_restored(user, teammate)
    stored = sum(path.stat().st_size for path in stored_files(daemon))
    if server == "never":
        assert stored == len(mixed) + 200_000 + MIB
    elif "always" in (writer, server):
        assert stored < 4 * MIB


@pytest.mark.parametrize(("count", "size"), [(1, 24 * MIB), (500, 65536)])
def test_a_slow_link_carries_fewer_bytes_both_ways(team, count, size):
    # Stored plain, so that the download has to find out for itself.
    daemon = team.start_daemon("127.0.0.1:0", ["--insecure", "--compression", "never"])
    text = csv_text(random.Random(1), count * size)
    link = Throttle(12e6)
    with link.before(daemon.address) as address:
        user = team.user(server=address)
        fill(user, (b"%d," % at + text[at : at + size] for at in range(0, len(text), size)))
        assert user.sh(*COPY).outcome == "stored"
        assert link.bytes_up < 0.85 * len(text)
        daemon.stop()
        daemon.flags = ["--insecure"]
        daemon.start()
        link.bytes_down = 0
        assert_restored(user, team.user(server=address))
        assert link.bytes_down < 0.85 * len(text)


def test_compressed_transfers_resume_when_the_connection_is_cut(team):
    tripwire = Tripwire()
    with relay(team.daemon.address, tripwire) as address:
        user, teammate = team.user(server=address), team.user(server=address)
        user.env["HASRUN_COMPRESSION"] = "always"
        fill(user, [csv_text(random.Random(1), 12 * MIB)])
        tripwire.set(MIB)
        assert user.sh(*COPY).outcome == "stored"
        assert tripwire.tripped
        tripwire.set(MIB)
        assert_restored(user, teammate)
        assert tripwire.tripped


def test_a_unix_socket_leaves_files_plain(team):
    daemon = team.start_daemon()
    user = team.user(server=daemon.address)
    text = csv_text(random.Random(1), 3 * MIB)
    fill(user, [text])
    assert user.sh(*COPY).outcome == "stored"
    assert [path.read_bytes() for path in stored_files(daemon)] == [text]


@pytest.mark.parametrize("where", [0, 0.5, 1])
def test_a_damaged_packed_copy_makes_the_step_run_and_that_repairs_it(team, user, where):
    user.env["HASRUN_COMPRESSION"] = "always"
    step = ("seq 500000 > out", "-o", "out")
    assert user.sh(*step).outcome == "stored"
    (copy,) = stored_files(team.daemon)
    content = bytearray(copy.read_bytes())
    assert len(content) < len(user.read("out")) / 2
    content[int(where * (len(content) - 1))] ^= 1
    copy.write_bytes(content)
    for outcome in ("stored", "hit"):
        teammate = team.user()
        assert teammate.sh(*step).outcome == outcome
        assert teammate.read("out") == user.read("out")


def test_a_wrong_setting_is_named_with_the_choices(user):
    result = user.hasrun("ls", env={"HASRUN_COMPRESSION": "yes"})
    assert result.status != 0
    assert "HASRUN_COMPRESSION" in result.err
    assert "auto, always or never" in result.err
