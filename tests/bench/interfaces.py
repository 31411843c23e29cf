"""Nextflow, the C++ library and the admin's commands, on large inputs."""

import shutil
import subprocess
import time
from collections.abc import Iterator

from scripts.needs import Needs
from scripts.project import BIN, ROOT
from tests.bench.harness.bench import GIB, MIB, Bench, size_text, timed, write_random
from tests.bench.harness.table import Row, within
from tests.support.daemon import Daemon
from tests.support.nextflow import PLUGINS, launch
from tests.support.user import User

NEEDS = Needs(apt=["default-jre-headless", "maven", "openssl", "procps"])
PROGRAMS = ["fill_bench"]
PIPELINE = """
process count {
    input: path sample
    output: path 'size'
    script: "wc -c < $sample > size"
}
workflow { channel.fromPath('samples/*') | count }
"""


def nextflow(bench: Bench, tasks: int, size: int) -> Iterator[Row]:
    """One of the tasks has an input of `size`."""

    def relaunch(user: User, *arguments: str) -> float:
        start = time.perf_counter()
        if ran := launch(user, PIPELINE, *arguments).ran:
            raise RuntimeError(f"every task should be cached, not {ran}")
        return time.perf_counter() - start

    maker, taker = bench.user(), bench.user()
    for number in range(1, tasks):
        maker.write(f"samples/{number}", str(number))
    write_random(maker / "samples/0", size)
    (taker / "samples").symlink_to(maker / "samples")
    launch(maker, PIPELINE)
    resumed = relaunch(maker, "-resume")
    hashed = timed(maker, "openssl", "sha256", "samples/0")
    work = f"Nextflow: {tasks} tasks with {size_text(size)} of input, for a new user"
    yield Row(work, relaunch(taker), "`-resume` and `openssl sha256`", resumed + hashed, within(2))
    shutil.rmtree(taker / "work")
    yield Row("The same, with digests remembered", relaunch(taker), "`-resume`", resumed, within(2))


def library(bench: Bench, size: int) -> Iterator[Row]:
    maker, taker = bench.user(), bench.user()
    (taker / "text.txt").hardlink_to(write_random(maker / "text.txt", size))
    timed(maker, "library_example")
    hashed = timed(taker, "openssl", "sha256", "text.txt")
    first, later = (timed(taker, "library_example") for _ in range(2))
    work = f"C++: a first hit on {size_text(size)} of input"
    yield Row(work, first, "`openssl sha256`", hashed, within(1.15))
    maker.write("text.txt", "three small words")
    small = [timed(maker, "library_example") for _ in range(2)][-1]
    yield Row("A later hit", later, "on three words", small, within(2))


def admin(bench: Bench, entries: int) -> Iterator[Row]:
    commands = (["ls"], ["pin", "--all"], ["evict", "--all", "--force"], ["gc"])
    times = []
    for count in (entries, entries // 10):
        directory = bench.team.root / f"entries-{count}"
        subprocess.run([BIN / "fill_bench", directory, str(count)], check=True)
        daemon = Daemon(directory)
        try:
            user = bench.team.user(server=daemon.address)
            times.append([timed(user, "hasrun", "admin", *command) for command in commands])
        finally:
            daemon.kill()
    for command, whole, tenth in zip(commands, *times, strict=True):
        work = f"`admin {' '.join(command)}` among {entries:,} results"
        yield Row(work, whole, "among a tenth", tenth, within(15))


def measure(bench: Bench) -> Iterator[Row]:
    subprocess.run([ROOT / "client/nextflow/install.sh", PLUGINS], check=True, stdout=2)
    yield from nextflow(bench, bench.scale(300, quick=10), bench.scale(2 * GIB, quick=16 * MIB))
    yield from library(bench, bench.scale(512, quick=16) * MIB)
    yield from admin(bench, bench.scale(200_000, quick=10_000))
