"""Times whole processes."""

import json
import os
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from scripts.needs import python_environment
from tests.support.daemon import Daemon
from tests.support.team import Team
from tests.support.user import Argument, User

MIB = 1 << 20
GIB = 1 << 30
PEER_VERSIONS = {"dvc": "dvc==3.68.0", "snakemake": "snakemake==9.27.2"}


class Bench:
    def __init__(self, team: Team, quick: bool, path: str, kept: Path | None) -> None:
        self.team = team
        self.quick = quick
        self.path = path
        self.kept = kept

    def scale(self, full: int, *, quick: int) -> int:
        return quick if self.quick else full

    def store(self, name: str) -> Path:
        """A place for data that takes long to make, and that a later run may find."""
        directory = (self.kept or self.team.root) / name
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    @cached_property
    def daemon(self) -> Daemon:
        return self.team.start_daemon()

    def user(self) -> User:
        """Someone new, for whom no digest is remembered."""
        return self.team.user(server=self.daemon.address)

    def peer(self, name: str) -> str:
        found = shutil.which(name, path=self.path)
        return found or str(python_environment([PEER_VERSIONS[name]]) / "bin" / name)

    def medians(self, rounds: int, *trials: Callable[[], float]) -> list[float]:
        """Each trial's median result. They take turns, so that drift hits all alike."""
        results: list[list[float]] = [[] for _ in trials]
        for _ in range(rounds):
            for trial, own in zip(trials, results, strict=True):
                own.append(trial())
        return [statistics.median(own) for own in results]

    def with_server_cpu(self, trial: Callable[[], float], into: list[float]) -> Callable[[], float]:
        """`trial`, which also notes the daemon's CPU time."""

        def measured() -> float:
            before = self.daemon.cpu_seconds()
            result = trial()
            into.append(self.daemon.cpu_seconds() - before)
            return result

        return measured


def timed(user: User, *command: Argument, cwd: Argument = "") -> float:
    """Seconds from spawning a command to reaping it. Popen would add a millisecond."""
    program = shutil.which(command[0], path=user.env["PATH"])
    if not program:
        raise FileNotFoundError(command[0])
    log = user.root / "timed.log"
    os.chdir(user / cwd)
    with open(os.devnull, "rb") as nothing, log.open("wb") as output:
        streams = enumerate((nothing, output, output))
        actions = [(os.POSIX_SPAWN_DUP2, stream.fileno(), number) for number, stream in streams]
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(program, command, user.env, file_actions=actions), 0)
        elapsed = time.perf_counter() - start
    if status != 0:
        raise RuntimeError(f"{command} failed:\n{log.read_text(errors='replace')[-4000:]}")
    return elapsed


def timed_run(user: User, outcome: str, arguments: Sequence[Argument], cwd: Argument = "") -> float:
    """Times `hasrun run`, and fails unless it had that outcome."""
    report = user.root / "timed.json"
    report.unlink(missing_ok=True)
    elapsed = timed(user, "hasrun", "run", "--report", report, *arguments, cwd=cwd)
    if json.loads(report.read_text())["outcome"] != outcome:
        raise RuntimeError(f"{arguments} should be {outcome}: {report.read_text()}")
    return elapsed


def write_random(path: Path, size: int) -> Path:
    """A file that is in the page cache, on disk, and like no other."""
    block = os.urandom(16 * MIB)
    with path.open("wb") as file:
        for offset in range(0, size, len(block)):
            file.write(block[: size - offset])
        file.flush()
        os.fsync(file.fileno())
    return path


def size_text(size: int) -> str:
    return f"{size // GIB} GiB" if size >= GIB else f"{size // MIB} MiB"
