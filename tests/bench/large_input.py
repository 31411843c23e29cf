"""A hit on a large input: hashed once, at the speed of the hash."""

from collections.abc import Iterator

from scripts.needs import Needs
from tests.bench.harness.bench import GIB, MIB, Bench, size_text, timed, timed_run, write_random
from tests.bench.harness.table import Row, within

NEEDS = Needs(apt=["openssl"])


def measure(bench: Bench) -> Iterator[Row]:
    size = bench.scale(2 * GIB, quick=128 * MIB)
    user = bench.user()
    steps = {name: ["--no-observe", "-i", name, "--", "wc", "-c", name] for name in ("big", "tiny")}
    write_random(user / "tiny", 10)
    write_random(user / "big", size)
    for step in steps.values():
        timed_run(user, "stored", step)

    first, openssl = bench.medians(
        bench.scale(3, quick=1),
        lambda: timed_run(bench.user(), "hit", steps["big"], cwd=user.workspace),
        lambda: timed(user, "openssl", "sha256", "big"),
    )
    later, tiny = bench.medians(
        bench.scale(200, quick=20),
        lambda: timed_run(user, "hit", steps["big"]),
        lambda: timed_run(user, "hit", steps["tiny"]),
    )
    work = f"hit on an input of {size_text(size)}"
    yield Row(f"First {work}", first, "`openssl sha256`", openssl, within(1.15))
    yield Row(f"Later {work}", later, "on 10 bytes", tiny, within(1.2))
