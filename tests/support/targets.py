"""R, and people who run targets pipelines."""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path
from typing import Any

from scripts.project import ROOT
from tests.support.user import Result, User

PACKAGE = ROOT / "client/r"


def find_r(path: str) -> Path:
    """The directory of the first R on `path` that has targets. Debian's doesn't."""
    for directory in map(Path, path.split(os.pathsep)):
        if (directory / "Rscript").exists():
            probe = 'quit(status = !nzchar(system.file(package = "targets")))'
            if subprocess.call([directory / "Rscript", "-e", probe]) == 0:
                return directory
    raise FileNotFoundError("no R on PATH has targets; ./dev installs one from conda-forge")


def install_package(r: Path, source: Path, library: Path) -> Path:
    library.mkdir(exist_ok=True)
    install = [str(r / "R"), "CMD", "INSTALL", "--no-docs", "--no-test-load"]
    command = [*install, "-l", str(library), str(source)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return library


class Project:
    """One user's checkout of a pipeline."""

    def __init__(self, user: User, r: Path, library: Path) -> None:
        self.user = user
        self.library = user.root / "library"
        self.library.mkdir()
        user.env["PATH"] = f"{r}:{user.env['PATH']}"
        user.env["R_LIBS"] = f"{self.library}:{library}"
        user.env["TZ"] = "UTC"
        self.messages = ""

    def define(self, targets: str, setup: str = "", *, shared: bool = True) -> "Project":
        hook = "hasrun::tar_hasrun()" if shared else ""
        script = f"library(targets)\n{hook}\n{textwrap.dedent(setup)}\nlist({targets})\n"
        self.user.write("_targets.R", script)
        return self

    def attempt(self, code: str, **options: Any) -> Result:
        script = self.user.root / "script.R"
        script.write_text(f"library(targets)\n{code}\n")
        result = self.user.call("Rscript", script, **options)
        self.messages = result.err
        return result

    def r(self, code: str, **options: Any) -> str:
        result = self.attempt(code, **options)
        assert result.status == 0, result.err
        return result.out

    def make(self, call: str = "", **options: Any) -> list[str]:
        self.r(call or 'tar_make(callr_function = NULL, reporter = "silent")', **options)
        return self.built()

    def built(self) -> list[str]:
        """What the last run didn't skip, with a branch under its pattern's name."""
        lines = self.user.read("_targets/meta/progress").splitlines()[1:]
        rows = {line.split("|")[0]: line.split("|") for line in lines}.values()
        return sorted(row[2] for row in rows if row[1] != "pattern" and row[4] != "skipped")

    def read(self, name: str) -> str:
        return self.r(f"cat(unlist(tar_read({name})))")

    def explain(self) -> dict[str, tuple[str, str]]:
        table = self.r(
            "with(hasrun::tar_hasrun_explain(), writeLines(paste(name, outcome, reason)))"
        )
        rows = [line.split(" ", 2) for line in table.splitlines()]
        return {name: (outcome, reason) for name, outcome, reason in rows}

    def destroy(self) -> None:
        shutil.rmtree(self.user / "_targets", ignore_errors=True)
