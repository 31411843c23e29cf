"""./dev faults: the long forms of the fault harnesses. docs/faults.md describes them."""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from scripts import fuzz
from scripts.project import BIN, JOBS, ROOT, build, build_products, programs


def gtest(pattern: str) -> Callable[[], bool]:
    return lambda: subprocess.call([BIN / "faults_test", f"--gtest_filter={pattern}"]) == 0


def pytest(path: str) -> Callable[[], bool]:
    options = ["--quiet", "--timeout=0", f"--numprocesses={JOBS}"]
    command = [sys.executable, "-m", "pytest", *options, str(Path("tests", path))]
    return lambda: subprocess.call(command, cwd=ROOT) == 0


PARTS = {
    "model": gtest("ModelTest.EveryAnswer*"),
    "power": gtest("ModelTest.PowerCuts*"),
    "kill": gtest("KillTest.*"),
    "disk": gtest("*DiskErrorTest.AnyCall*"),
    "client": pytest("faults/test_client_faults.py"),
    "network": pytest("faults/test_network.py"),
    "observe": pytest("observe/test_equivalence.py"),
    "fuzz": fuzz.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev faults")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := [name for name in parts if name not in PARTS]:
        parser.error(f"no part is named {unknown[0]}; there are {', '.join(PARTS)}")
    build([*programs(build_products()), "bin/faults_test"])
    os.environ["HASRUN_TEST_LONG"] = "1"
    seed = os.environ.setdefault("HASRUN_TEST_SEED", str(random.randrange(1, 10**9)))
    results = {}
    for name in parts:
        print(f"== {name}", flush=True)
        start = time.monotonic()
        results[name] = PARTS[name]()
        print(f"== {name} took {time.monotonic() - start:.0f} s\n", flush=True)
    for name, passed in results.items():
        print(name, "passed" if passed else "FAILED")
    print(f"HASRUN_TEST_SEED={seed}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
