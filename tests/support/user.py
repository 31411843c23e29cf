"""A person at a shell, with a home directory, a workspace and an environment."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.daemon import PATIENCE_SECONDS, kill_and_wait, listener_pid

Argument = str | Path

# Shell code that holds a step until the test releases it.
LATCH = 'sleep 100 & echo "latch $!"; wait'
# Shell code whose output tells a run from a replay.
NONCE = "cat /proc/sys/kernel/random/uuid"


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes
    report: dict[str, Any]  # Empty unless this was `hasrun run`.

    @property
    def out(self) -> str:
        return os.fsdecode(self.stdout)

    @property
    def err(self) -> str:
        return os.fsdecode(self.stderr)

    @property
    def outcome(self) -> str:
        """Also tells a failure from a success, so that one comparison checks both."""
        return str(self.report["outcome"]) if self.status == 0 else f"status {self.status}"

    @property
    def reason(self) -> str:
        return str(self.report["reason"])

    @property
    def fingerprint(self) -> str:
        return str(self.report["fingerprint"])


class Job:
    """A running command, in a session of its own."""

    def __init__(self, process: subprocess.Popen[bytes], report: Path | None) -> None:
        self.process = process
        self._report = report
        self._stdout = b""

    def read_line(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline()
        assert line, f"the command ended early: {self.finish()}"
        self._stdout += line
        return os.fsdecode(line).rstrip("\n")

    def reach_latch(self) -> "Job":
        while not (line := self.read_line()).startswith("latch "):
            pass
        self._sleeper = int(line.split()[1])
        assert os.getsid(self._sleeper) == self.process.pid, "the step was replayed, not run"
        return self

    def release(self) -> Result:
        kill_and_wait(self._sleeper)
        return self.finish()

    def finish(self, stdin: bytes | None = None) -> Result:
        stdout, stderr = self.process.communicate(stdin, timeout=PATIENCE_SECONDS)
        text = self._report.read_text() if self._report and self._report.exists() else ""
        stdout, stderr = self._stdout + (stdout or b""), stderr or b""
        result = Result(self.process.returncode, stdout, stderr, json.loads(text or "{}"))
        print(f"{self.process.args!r}\n  -> {result.status} {result.err[-2000:]!r}")
        return result

    def kill(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class User:
    """Paths given to the methods are relative to the workspace.

    Keyword options are Popen's, except that `env` changes the user's environment
    (None unsets), `cwd` is relative too, and `stdin` may be bytes for a pipe.
    """

    def __init__(self, root: Path, env: Mapping[str, str], uid: int | None = None) -> None:
        self.root = root
        self.home = root / "home"
        self.workspace = self.home / f"work-{root.name}"
        self.uid = uid
        self.umask = 0o022
        self.run_flags: list[str] = []
        self.env = {
            "HOME": str(self.home),
            "USER": root.name,
            "LANG": "C.UTF-8",
            "XDG_CACHE_HOME": str(self.home / ".cache"),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            **env,
        }
        self._jobs: list[Job] = []
        self._report_numbers = itertools.count()
        self.mkdir(self.workspace)

    def __truediv__(self, name: Argument) -> Path:
        return self.workspace / name

    def mkdir(self, name: Argument) -> Path:
        path = self / name
        if not path.is_dir():
            self.mkdir(path.parent)
            path.mkdir()
            self._own(path, 0o777)
        return path

    def write(self, name: Argument, content: str | bytes, mode: int = 0o666) -> Path:
        path = self / name
        self.mkdir(path.parent)
        path.write_bytes(os.fsencode(content))
        self._own(path, mode)
        return path

    def read(self, name: Argument) -> str:
        return os.fsdecode((self / name).read_bytes())

    def _own(self, path: Path, mode: int) -> None:
        if self.uid is not None:
            os.chown(path, self.uid, self.uid)
        path.chmod(mode & ~self.umask)

    def spawn(self, *command: Argument, report: Path | None = None, **options: Any) -> Job:
        env = self.env | options.pop("env", {})
        cwd = self / options.pop("cwd", "")
        defaults: dict[str, Any] = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "umask": self.umask,
        }
        if self.uid is not None:
            defaults |= {"user": self.uid, "group": self.uid, "extra_groups": []}
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={name: value for name, value in env.items() if value is not None},
            bufsize=0,
            start_new_session=True,
            **defaults | options,
        )
        self._jobs.append(job := Job(process, report))
        return job

    def call(self, *command: Argument, **options: Any) -> Result:
        piped = None
        if isinstance(options.get("stdin"), bytes):
            piped, options["stdin"] = options["stdin"], subprocess.PIPE
        return self.spawn(*command, **options).finish(piped)

    def hasrun(self, *arguments: Argument, **options: Any) -> Result:
        return self.call("hasrun", *arguments, **options)

    def _run_command(self) -> tuple[list[str], Path]:
        report = self.root / f"report-{next(self._report_numbers)}.json"
        return ["hasrun", "run", "--report", str(report), *self.run_flags], report

    def run(self, *arguments: Argument, **options: Any) -> Result:
        """hasrun run ARGUMENTS"""
        command, report = self._run_command()
        return self.call(*command, *arguments, report=report, **options)

    def sh(self, script: str, *flags: Argument, **options: Any) -> Result:
        """hasrun run FLAGS -- sh -c SCRIPT"""
        return self.run(*flags, "--", "sh", "-c", script, **options)

    def start(self, script: str, *flags: Argument, **options: Any) -> Job:
        """Like sh, without waiting."""
        command, report = self._run_command()
        return self.spawn(*command, *flags, "--", "sh", "-c", script, report=report, **options)

    def bash(self, script: str, **options: Any) -> Result:
        """Runs a script in which $RUN is `hasrun run`. The report is the last run's."""
        command, report = self._run_command()
        env = {"RUN": " ".join(command)} | options.pop("env", {})
        script = f"export -n RUN; {script}"
        return self.call("bash", "-c", script, report=report, env=env, **options)

    def entries(self, *filters: str) -> list[Any]:
        listing = self.hasrun("ls", "--json", *filters)
        assert listing.status == 0, listing.err
        return list(json.loads(listing.stdout))

    def private_daemon_pids(self) -> list[int]:
        sockets = Path(self.env["XDG_CACHE_HOME"]).glob("hasrun/*/store/socket")
        return [pid for path in sockets if (pid := listener_pid(path))]

    def log_out(self) -> None:
        """Ends whatever this user still has running."""
        for job in self._jobs:
            job.kill()
        for pid in self.private_daemon_pids():
            kill_and_wait(pid)
