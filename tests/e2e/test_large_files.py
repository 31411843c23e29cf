"""Files so large that they are read and written past the page cache."""

import pytest

pytestmark = pytest.mark.slow

# No multiple of a disk's block.
SIZE = (512 << 20) + 12_345
STEP = (f"head -c {SIZE} /dev/urandom > big; cp big twin", "-o", "big", "-o", "twin")


@pytest.mark.parametrize("listen", ["", "127.0.0.1:0"], ids=["unix", "tcp"])
def test_one_comes_back_exactly_and_so_does_its_twin(team, listen):
    daemon = team.start_daemon(listen, ["--insecure"] if listen else [])
    maker, taker = (team.user(server=daemon.address) for _ in range(2))
    assert maker.sh(*STEP).outcome == "stored"
    hit = taker.sh(*STEP)
    assert hit.outcome == "hit"
    assert SIZE <= hit.report["bytes_downloaded"] < 2 * SIZE
    for name in ("big", "twin"):
        assert taker.call("cmp", name, maker / "big").status == 0


def test_a_write_that_fails_at_its_last_bytes_leaves_no_file(user, teammate):
    assert user.sh(*STEP).outcome == "stored"
    get = f"hasrun get {user.entries()[0]['fingerprint']}"
    failed = teammate.bash(f"trap '' XFSZ; ulimit -f {SIZE // 1024}; {get}")
    assert (failed.status, "File too large" in failed.err) == (125, True)
    assert not (teammate / "big").exists()
