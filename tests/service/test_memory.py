"""The `memory` setting."""

import shutil

import pytest

from scripts.project import CMAKE_BUILD

MIB = 1 << 20


@pytest.mark.slow
def test_a_daemon_keeps_within_its_memory_where_it_would_use_more(team, rng):
    def peak_bytes(memory):
        daemon = team.start_daemon(flags=["--memory", memory])
        user = team.user(server=daemon.address)
        for number in range(2400):
            user.write(f"tree/{number}", rng.randbytes(MIB // 8))
        assert user.hasrun("put", "tree").status == 0
        for _ in range(3):
            shutil.rmtree(user / "tree")
            assert user.hasrun("get", user.entries()[0]["fingerprint"]).status == 0
        return daemon.peak_memory_bytes()

    small, large = peak_bytes("256M"), peak_bytes("2G")
    assert large - small > 150 * MIB
    # ASan sets freed memory aside.
    assert small < (1024 if CMAKE_BUILD.name == "sanitize" else 256) * MIB
