"""./dev test: finds the suites, runs them, and ends with one count.

Suite NAME is the GoogleTest binary build/bin/NAME_test, the pytest files in
tests/NAME/, or both. docs/development.md describes tests/NAME/suite.toml.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from scripts.needs import Needs
from scripts.project import BIN, CMAKE_BUILD, JOBS, ROOT, build, build_products, programs

PYTEST_FOUND_NOTHING = 5
SANITIZED = CMAKE_BUILD.name == "sanitize"
SANITIZER_REPORTS = CMAKE_BUILD / "reports"


@dataclass(frozen=True)
class Suite:
    name: str
    has_binary: bool
    has_pytest: bool
    core: bool
    parallel: bool
    needs: Needs


def find_suites(products: list[str]) -> dict[str, Suite]:
    binaries = {
        product.removeprefix("bin/").removesuffix("_test")
        for product in products
        if product.startswith("bin/") and product.endswith("_test")
    }
    tests = ROOT / "tests"
    folders = {path.relative_to(tests).parts[0] for path in tests.glob("*/**/test_*.py")}
    suites = {}
    for name in sorted(binaries | folders, key=lambda name: (name in folders, name)):
        file = tests / name / "suite.toml"
        settings = tomllib.loads(file.read_text()) if file.exists() else {}
        core, parallel = settings.pop("core", True), settings.pop("parallel", True)
        needs = Needs(**settings)
        suites[name] = Suite(name, name in binaries, name in folders, core, parallel, needs)
    return suites


def run_and_count(command: list[str], report_flag: str, path: list[Path]) -> Counter[str]:
    """Runs a test program that writes JUnit XML to the file named after `report_flag`."""
    environment = os.environ | {"PATH": os.pathsep.join([os.environ["PATH"], *map(str, path)])}
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory, "report.xml")
        status = subprocess.call([*command, f"{report_flag}{report}"], cwd=ROOT, env=environment)
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                counts["failed"] += 1
            elif "skipped" in tags or case.get("status") == "notrun":
                counts["skipped"] += 1
            else:
                counts["passed"] += 1
    if status not in (0, PYTEST_FOUND_NOTHING) and not counts["failed"]:
        print(f"{command[0]} ended with status {status}")
        counts["failed"] += 1
    return counts


def take_sanitizer_reports() -> Counter[str]:
    """Each is a failure, even from a process whose status no test looked at."""
    reports = sorted(SANITIZER_REPORTS.iterdir())
    for report in reports:
        print(f"{report.name}:\n{report.read_text(errors='replace')}")
        report.unlink()
    return Counter(failed=len(reports))


def run_suite(suite: Suite, *, slow: bool, arguments: list[str]) -> Counter[str]:
    path = suite.needs.install()
    for_gtest = [argument for argument in arguments if argument.startswith("--gtest_")]
    for_pytest = [argument for argument in arguments if argument not in for_gtest]
    counts: Counter[str] = Counter()
    if suite.has_binary:
        command = [str(BIN / f"{suite.name}_test"), "--gtest_brief=1"]
        if SANITIZED and suite.name == "faults":
            # It replaces the mkdir with which a sanitizer would prepare its log, before main.
            settings = "_OPTIONS=log_path=stderr:halt_on_error=1"
            command = ["env", f"ASAN{settings}", f"UBSAN{settings}", *command]
        command += [] if slow else ["--gtest_filter=-Slow*:*/Slow*"]
        counts += run_and_count(command + for_gtest, "--gtest_output=xml:", path)
    if suite.has_pytest:
        command = [sys.executable, "-m", "pytest", "--quiet", f"tests/{suite.name}"]
        command += [] if slow else ["-m", "not slow"]
        command += [f"--numprocesses={JOBS}"] if suite.parallel else []
        counts += run_and_count(command + for_pytest, "--junitxml=", path)
    return counts + take_sanitizer_reports() if SANITIZED else counts


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev test", epilog="Arguments after -- go to pytest, or --gtest_* to GoogleTest."
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="run these, with slow tests")
    parser.add_argument("--all", action="store_true", help="run every suite, with slow tests")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])

    products = build_products()
    suites = find_suites(products)
    if unknown := [name for name in options.suites if name not in suites]:
        parser.error(f"no suite is named {unknown[0]}; there are {', '.join(suites)}")
    if options.suites:
        chosen = [suites[name] for name in options.suites]
        build(programs(products) + [f"bin/{s.name}_test" for s in chosen if s.has_binary])
    else:
        chosen = [suite for suite in suites.values() if suite.core or options.all]
        build(["all"])

    total: Counter[str] = Counter()
    failing = []
    not_run = []
    for suite in chosen:
        print(f"== {suite.name}", flush=True)
        start = time.monotonic()
        slow = options.all or bool(options.suites)
        # A suite that was asked for must run; the core run does what this machine can.
        if not slow and (obstacle := suite.needs.obstacle()):
            not_run.append(f"Suite {suite.name} was NOT RUN: {obstacle}")
            print(not_run[-1], end="\n\n")
            total["skipped"] += 1
            continue
        counts = run_suite(suite, slow=slow, arguments=sys.argv[split + 1 :])
        print(f"== {suite.name} took {time.monotonic() - start:.1f} s\n")
        total += counts
        failing += [suite.name] if counts["failed"] else []
    for line in not_run:
        print(line)
    if failing:
        print("Failing suites:", *failing)
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if failing or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
