"""Machines that have little but an old glibc, as views of the file system."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from scripts.needs import Needs
from tests.support.user import Argument, Job, Result, User


class Machine:
    """Has /proc, /dev, the team's directory, and conda-forge's copy of that glibc, if any.

    A command's descendants end with it, the private daemon among them.
    """

    def __init__(self, shared: Path, glibc: str | None) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="machine-", dir=shared))
        self.mounts = [shared]
        for name in ("etc", "tmp"):
            (self.root / name).mkdir()
        if glibc:
            (programs,) = Needs(conda=[f"sysroot_linux-64={glibc}"]).install()
            self.sysroot = programs.parent / "x86_64-conda-linux-gnu/sysroot"
            for name in ("getconf", "iconv"):
                self.put(f"usr/bin/{name}", self.sysroot / "usr/bin" / name)
            self.put("sbin/ldconfig", self.sysroot / "sbin/ldconfig")
            for library in (self.sysroot / "lib64").glob("*.so.[0-9]"):
                if library.exists():
                    self.put(f"lib64/{library.name}", library)

    def put(self, name: str, source: Path) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.root / name)

    def spawn(self, user: User, *command: Argument, **options: Any) -> Job:
        return user.spawn(*self._enter(), *command, **options)

    def call(self, user: User, *command: Argument, **options: Any) -> Result:
        return user.call(*self._enter(), *command, **options)

    def index_libraries(self) -> None:
        subprocess.run([*self._enter(), "/sbin/ldconfig", "/lib64"], check=True)

    def _enter(self) -> list[Argument]:
        bwrap = shutil.which("bwrap")
        assert bwrap, "./dev test install puts bubblewrap on PATH"
        command: list[Argument] = [bwrap, "--bind", self.root, "/"]
        command += ["--proc", "/proc", "--dev", "/dev", "--unshare-pid", "--die-with-parent"]
        for path in self.mounts:
            command += ["--bind", path, path]
        return command
