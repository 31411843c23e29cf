"""Staging a large object in and out, beside s5cmd and SHA-256."""

import itertools
import os
from collections.abc import Iterator

from scripts.needs import Needs
from tests.bench.harness.bench import GIB, MIB, Bench, size_text, timed, timed_run, write_random
from tests.bench.harness.table import Row, at_least
from tests.support.minio import PACKAGE, running_minio

NEEDS = Needs(conda=[PACKAGE, "s5cmd=2.3.0"])


def measure(bench: Bench) -> Iterator[Row]:
    size = bench.scale(GIB, quick=64 * MIB)
    numbers = itertools.count()
    with running_minio(bench.peer("minio"), logged=False) as minio:
        user = bench.user()
        user.env |= minio.env
        source = write_random(user.root / "source", size)
        s5cmd = [bench.peer("s5cmd"), "--endpoint-url", minio.url]
        timed(user, *s5cmd, "mb", "s3://bench")
        last = ""

        def fresh_key() -> str:
            nonlocal last
            (user / "data").unlink(missing_ok=True)
            if last:
                timed(user, *s5cmd, "rm", last)
            last = f"s3://bench/{next(numbers)}"
            return last

        def direct_up() -> float:
            return timed(user, *s5cmd, "cp", source, fresh_key())

        def direct_down() -> float:
            (user / "data").unlink(missing_ok=True)
            return timed(user, *s5cmd, "cp", last, "data")

        def run(*arguments: str) -> float:
            flags = ["--no-observe", "-p", f"round={next(numbers)}"]
            return timed_run(user, "stored", [*flags, *arguments])

        def stage_in() -> float:
            """Of an object that s5cmd wrote, so its digest is on no record."""
            (user / "data").unlink()
            return run("-i", f"data={last}", "--", "true")

        def stage_out() -> float:
            key = fresh_key()
            return run("-o", f"data={key}", "--", "ln", os.fspath(source), "data")

        def sha256() -> float:
            return timed(user, "openssl", "sha256", source)

        up, down, ours_in, ours_out, hashing = bench.medians(
            bench.scale(3, quick=1), direct_up, direct_down, stage_in, stage_out, sha256
        )
    for work, ours, direct in (("in from", ours_in, down), ("out to", ours_out, up)):
        name, slower = ("s5cmd", direct) if direct > hashing else ("openssl sha256", hashing)
        yield Row(
            f"Stage {size_text(size)} {work} S3",
            size / ours,
            name,
            size / slower,
            at_least(0.8),
            unit=lambda rate: f"{rate / 1e6:.0f} MB/s",
        )
