"""A compressible file through a daemon on TCP, beside the same with compression off."""

import os
import random
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.bench.harness.bench import MIB, Bench, size_text
from tests.bench.harness.table import Row, Target, faster, within
from tests.bench.large_file import Trial, transfer_trials
from tests.support.files import csv_text
from tests.support.relay import Throttle


def write_csv(path: Path, size: int, block: bytes) -> None:
    """A file that is like no other. The block is far longer than zstd looks back."""
    with path.open("wb") as file:
        file.write(os.urandom(16).hex().encode())
        for _ in range(size // len(block)):
            file.write(block)


def trials(
    bench: Bench, setting: str, size: int, megabits: int | None, relays: ExitStack
) -> tuple[Trial, Trial]:
    """Storing and restoring, where client and daemon both have `setting`."""
    daemon = bench.team.start_daemon("127.0.0.1:0", ["--insecure", "--compression", setting])
    address = daemon.address
    if megabits:
        address = relays.enter_context(Throttle(megabits * 1e6 / 8).before(address))
    producer, consumer = (bench.team.user(server=address) for _ in range(2))
    for user in (producer, consumer):
        user.env["HASRUN_COMPRESSION"] = setting
    block = csv_text(random.Random(1), 4 * MIB)
    return transfer_trials(producer, consumer, size, partial(write_csv, block=block))


def measure(bench: Bench) -> Iterator[Row]:
    links: list[tuple[str, int | None, int, int, Target]] = [
        ("on loopback", None, 512 * MIB, 5, within(1.05)),
        ("at 1 Gbit/s", 1000, 256 * MIB, 1, faster(1.5)),
        ("at 100 Mbit/s", 100, 64 * MIB, 1, faster(2)),
    ]
    for link, megabits, full_size, rounds, target in links:
        size = bench.scale(full_size, quick=full_size // 8)
        with ExitStack() as relays:
            times = bench.medians(
                bench.scale(rounds, quick=1),
                *trials(bench, "auto", size, megabits, relays),
                *trials(bench, "never", size, megabits, relays),
            )
        for verb, ours, plain in zip(("Storing", "Restoring"), times, times[2:], strict=False):
            work = f"{verb} {size_text(size)} of CSV {link}"
            yield Row(work, ours, "without compression", plain, target)
