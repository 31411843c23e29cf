"""A real file system that is small enough to fill."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

CLONE_NEWNS = 0x20000


@contextmanager
def small_disk(path: Path) -> Iterator[Path]:
    """A tmpfs of 24 MiB, which only this thread and its later children see."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) != 0:
        pytest.skip(f"NO REAL DISK WAS FILLED: unshare: {os.strerror(ctypes.get_errno())}")
    path.mkdir()
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "small", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def fill(disk: Path, leave_bytes: int = 0) -> Path:
    """Returns the file that takes the room."""
    path = disk / "filler"
    with path.open("wb", buffering=0) as filler, suppress(OSError):
        while filler.write(bytes(1 << 20)):
            pass
    os.truncate(path, max(0, path.stat().st_size - leave_bytes))
    return path
