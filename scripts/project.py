"""Where things are, and how they are built."""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
# CMake's directory, which `./dev --conda` and `./dev --sanitize` move.
CMAKE_BUILD = Path(os.environ.get("HASRUN_BUILD", BUILD))
BIN = CMAKE_BUILD / "bin"
JOBS = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2"))


def run_or_exit(*command: str | Path) -> None:
    """Runs a command that reports its own errors."""
    if status := subprocess.call(command):
        sys.exit(status)


def build(targets: Iterable[str]) -> None:
    run_or_exit("ninja", "-C", CMAKE_BUILD, f"-j{JOBS}", *targets)


def build_products() -> list[str]:
    """Every file that the build can make, relative to build/."""
    # New sources and targets appear only once CMake has run again.
    run_or_exit("sh", "-c", 'ninja -C "$0" build.ninja >/dev/null', CMAKE_BUILD)
    command = ["ninja", "-C", str(CMAKE_BUILD), "-t", "targets", "all"]
    listing = subprocess.check_output(command, text=True)
    return [line.rpartition(": ")[0] for line in listing.splitlines()]


def programs(products: Iterable[str]) -> list[str]:
    """The products that users run."""
    return [p for p in products if p.startswith("bin/") and not p.endswith(("_test", "_bench"))]
