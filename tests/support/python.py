"""Runs Python programs that use the package, as a user."""

import os
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.project import ROOT
from tests.support.user import User

PACKAGE = ROOT / "client/python"
INTERPRETER = os.environ.get("HASRUN_TEST_PYTHON", sys.executable)


@dataclass(frozen=True)
class Run:
    """Functions under test print "ran" or "ran NAME", which a hit doesn't."""

    ran: list[str]
    out: str  # Without those lines.
    err: str

    @property
    def seen(self) -> tuple[int, str]:
        return len(self.ran), self.out


def write(user: User, name: str, source: str) -> None:
    user.write(name, textwrap.dedent(source))


def edit(user: User, name: str, old: str, new: str) -> None:
    assert old in user.read(name)
    user.write(name, user.read(name).replace(old, new))


def run(
    user: User,
    *arguments: str,
    interpreter: str | Path = INTERPRETER,
    status: int = 0,
    **options: Any,
) -> Run:
    """Runs main.py, or `arguments`. Deletes bytecode, which could hide an edit within a second."""
    env = {"PYTHONPATH": str(PACKAGE), "OPENBLAS_NUM_THREADS": "1"} | options.pop("env", {})
    for cache in user.workspace.rglob("*.pyc"):
        cache.unlink()
    result = user.call(interpreter, *(arguments or ["main.py"]), env=env, **options)
    assert result.status == status, result.err
    lines = result.out.splitlines()
    ran = [line[4:] for line in lines if line == "ran" or line.startswith("ran ")]
    rest = [line for line in lines if line != "ran" and not line.startswith("ran ")]
    return Run(ran, "\n".join(rest), result.err)


def script(user: User, source: str, *arguments: str, **options: Any) -> Run:
    """Writes main.py, with `hasrun` imported, and runs it."""
    write(user, "main.py", "import hasrun\n" + textwrap.dedent(source))
    return run(user, "main.py", *arguments, **options)
