"""One pipeline of independent steps, as hasrun, DVC and Snakemake each run it."""

import itertools
import json
import shlex
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from tests.bench.harness.bench import Bench, timed


def _command(source: str, output: str) -> str:
    # The random line shows whether an output was restored or made again.
    return f"cat {source} /proc/sys/kernel/random/uuid > {output}"


class Runner(ABC):
    """Has run the steps once, into a cache that all of its workspaces share."""

    name: str
    command: list[str]

    def __init__(self, bench: Bench, steps: int) -> None:
        self.user = bench.user()
        self.files = [(f"in{number}.txt", f"out{number}.txt") for number in range(steps)]
        self._numbers = itertools.count()
        self._template = self.user.mkdir("template")
        for source, _ in self.files:
            (self._template / source).write_text(f"{source}\n")
        self.define(bench, self._template)
        self._workspace = self._new_workspace()
        timed(self.user, *self.command, cwd=self._workspace)
        self._expected = self._outputs(self._workspace)

    @abstractmethod
    def define(self, bench: Bench, workspace: Path) -> None:
        """Writes the pipeline's files, and sets `name` and `command`."""

    def restore_in_place(self) -> float:
        """Seconds to bring back deleted outputs, in a workspace that is warm."""
        for name in ("dvc.lock", *(output for _, output in self.files)):
            (self._workspace / name).unlink(missing_ok=True)
        return self._restore(self._workspace)

    def restore_elsewhere(self) -> float:
        """Seconds to fill a new workspace that holds only the inputs."""
        return self._restore(self._new_workspace())

    def _new_workspace(self) -> Path:
        return Path(shutil.copytree(self._template, self.user / f"w{next(self._numbers)}"))

    def _outputs(self, workspace: Path) -> list[str]:
        return [(workspace / output).read_text() for _, output in self.files]

    def _restore(self, workspace: Path) -> float:
        elapsed = timed(self.user, *self.command, cwd=workspace)
        if self._outputs(workspace) != self._expected:
            raise RuntimeError(f"{self.name} ran a step instead of restoring it")
        return elapsed

    def _version(self, program: str) -> str:
        return self.user.call(program, "--version").out.strip()


class Declared(Runner):
    """`hasrun run` for each step in turn, from a shell script if there are several."""

    name = "declared"

    def flags(self, source: str, output: str) -> list[str]:
        return ["--no-observe", "-i", source, "-o", output]

    def define(self, bench: Bench, workspace: Path) -> None:
        steps = [
            ["hasrun", "run", *self.flags(*pair), "--", "sh", "-c", _command(*pair)]
            for pair in self.files
        ]
        (workspace / "steps.sh").write_text("".join(f"{shlex.join(step)}\n" for step in steps))
        self.command = steps[0] if len(steps) == 1 else ["sh", "-e", "steps.sh"]


class Observed(Declared):
    name = "observed"

    def flags(self, source: str, output: str) -> list[str]:
        return []


class Dvc(Runner):
    """`dvc repro`, which restores from the run cache in a shared cache directory."""

    def define(self, bench: Bench, workspace: Path) -> None:
        dvc = bench.peer("dvc")
        self.user.env["DVC_NO_ANALYTICS"] = "1"
        self.user.env["DVC_SITE_CACHE_DIR"] = str(self.user.root / "site")
        timed(self.user, dvc, "init", "--no-scm", cwd=workspace)
        with (workspace / ".dvc/config").open("w") as config:
            config.write("[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n")
            config.write(f"[cache]\ndir = {self.user.root / 'cache'}\n")
        stages = {
            Path(output).stem: {"cmd": _command(source, output), "deps": [source], "outs": [output]}
            for source, output in self.files
        }
        (workspace / "dvc.yaml").write_text(json.dumps({"stages": stages}))
        self.name, self.command = f"DVC {self._version(dvc)}", [dvc, "repro", "--quiet"]


class Snakemake(Runner):
    """`snakemake --cache` on all cores."""

    def define(self, bench: Bench, workspace: Path) -> None:
        snakemake = bench.peer("snakemake")
        self.user.env["SNAKEMAKE_OUTPUT_CACHE"] = str(self.user.mkdir(self.user.root / "cache"))
        (workspace / "Snakefile").write_text(
            f"rule all:\n    input: {[output for _, output in self.files]}\n"
            "rule step:\n    input: 'in{n}.txt'\n    output: 'out{n}.txt'\n    cache: True\n"
            f"    shell: {_command('{input}', '{output}')!r}\n"
        )
        self.name = f"Snakemake {self._version(snakemake)}"
        self.command = [snakemake, "--cores", "all", "--cache", "--quiet", "all"]
