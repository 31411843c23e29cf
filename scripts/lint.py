"""./dev lint: runs each checker on the files of its language."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from scripts import includes, tidy
from scripts.project import ROOT

Checker = Callable[[Sequence[str]], bool]


def program(*command: str) -> Checker:
    return lambda files: subprocess.call([*command, *files], cwd=ROOT) == 0


def python_tool(*command: str) -> Checker:
    # What mypy infers can depend on the order of a set, and so on the hash seed.
    return program("env", "PYTHONHASHSEED=0", sys.executable, "-m", *command)


def is_cpp(file: str) -> bool:
    return file.endswith((".cc", ".h"))


def is_python(file: str) -> bool:
    return file.endswith((".py", ".pyi"))


def is_typed_python(file: str) -> bool:
    in_tests = file.startswith("tests/") and not file.startswith(("tests/bench/", "tests/support/"))
    return is_python(file) and not in_tests and not file.startswith("docs/")


def is_r(file: str) -> bool:
    return file.endswith(".R")


def is_shell(file: str) -> bool:
    with (ROOT / file).open("rb") as stream:
        return file.endswith(".sh") or bool(re.match(rb"#!.*\b(ba)?sh\b", stream.readline(80)))


CHECKERS: list[tuple[str, Callable[[str], bool], Checker]] = [
    ("includes", is_cpp, includes.check),
    ("clang-format", is_cpp, program("clang-format", "--dry-run", "--Werror")),
    ("shellcheck", is_shell, program("shellcheck")),
    ("lintr", is_r, program("Rscript", "scripts/lint.R")),
    ("ruff format", is_python, python_tool("ruff", "format", "--quiet", "--diff")),
    ("ruff check", is_python, python_tool("ruff", "check", "--quiet")),
    ("mypy", is_typed_python, python_tool("mypy", "--no-error-summary")),
    ("clang-tidy", is_cpp, tidy.check),
]


def project_files(paths: Sequence[Path]) -> list[str]:
    """The files at or below `paths` that Git tracks or would track."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    listing = subprocess.check_output([*command, *map(os.path.realpath, paths)], cwd=ROOT)
    return sorted({file for file in os.fsdecode(listing).split("\0") if (ROOT / file).is_file()})


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint")
    parser.add_argument("paths", nargs="*", type=Path, metavar="FILE", help="files or directories")
    paths = parser.parse_args().paths
    if missing := [path for path in paths if not path.exists()]:
        parser.error(f"{missing[0]} doesn't exist")

    files = project_files(paths)
    clean = True
    for name, applies, check in CHECKERS:
        if chosen := [file for file in files if applies(file)]:
            start = time.monotonic()
            passed = check(chosen)
            took = f"{len(chosen)} files, {time.monotonic() - start:.1f} s"
            print(f"{name}: {'clean' if passed else 'FAILED'} ({took})", flush=True)
            clean &= passed
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
