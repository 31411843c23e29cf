"""A large file through a daemon with a bucket, beside s5cmd with the same bucket."""

import shutil
from collections.abc import Callable, Iterator
from statistics import median

from scripts.needs import Needs
from tests.bench.harness.bench import GIB, MIB, Bench, size_text, timed, write_random
from tests.bench.harness.table import Row, at_least
from tests.bench.large_file import prepare_to_write
from tests.support.minio import PACKAGE, running_minio
from tests.support.user import Argument

NEEDS = Needs(apt=["curl"], conda=[PACKAGE, "s5cmd=2.3.0"])


def measure(bench: Bench) -> Iterator[Row]:
    size = bench.scale(GIB, quick=64 * MIB)
    with running_minio(bench.peer("minio"), logged=False) as minio:
        bucket = minio.make_bucket()
        flags = ["--insecure", "--bucket", f"{bucket}/store"]
        # On TCP, or it would read the client's file itself.
        daemon = bench.team.start_daemon("127.0.0.1:0", flags, minio.env)
        user = bench.team.user(server=daemon.address)
        user.env |= minio.env
        s5cmd = [bench.peer("s5cmd"), "--endpoint-url", minio.url]
        cpu: dict[str, list[float]] = {}

        def run(name: str, *command: Argument) -> float:
            prepare_to_write(2 * size)
            before = daemon.cpu_seconds()
            elapsed = timed(user, *command)
            cpu.setdefault(name, []).append(daemon.cpu_seconds() - before)
            return elapsed

        def direct_up() -> float:
            timed(user, "hasrun", "admin", "evict", "--all")
            (user / "data").unlink(missing_ok=True)
            write_random(user / "data", size)
            # As a step's output has been, to be looked up.
            timed(user, "hasrun", "hash", "data")
            return run("", *s5cmd, "cp", "data", f"{bucket}/direct")

        def download(name: str, *command: Argument) -> float:
            elapsed = run(name, *command)
            shutil.rmtree(user / "copy")
            return elapsed

        def get(name: str) -> Callable[[], float]:
            def trial() -> float:
                if name == "cold":
                    shutil.rmtree(daemon.directory / "cache")
                fingerprint = user.entries("-n", "1")[0]["fingerprint"]
                return download(name, "hasrun", "get", fingerprint, "--to", "copy")

            return trial

        up, stored, down, warm, cold = bench.medians(
            bench.scale(3, quick=1),
            direct_up,
            lambda: run("put", "hasrun", "put", "data"),
            lambda: download("", *s5cmd, "cp", f"{bucket}/direct", "copy/data"),
            get("warm"),
            get("cold"),
        )
        daemon.stop()
    for work, name, ours, direct in (
        ("into a daemon's bucket", "put", stored, up),
        ("out of a daemon's bucket", "cold", cold, down),
        ("out of its local cache", "warm", warm, down),
    ):
        yield Row(
            f"{size_text(size)} {work}",
            size / ours,
            "s5cmd",
            size / direct,
            at_least(0.8),
            unit=lambda rate: f"{rate / 1e6:.0f} MB/s",
            server_cpu_seconds=median(cpu[name]),
        )
