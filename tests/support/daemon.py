"""Starts and ends real daemons."""

import contextlib
import os
import re
import select
import signal
import socket
import struct
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from scripts.project import BIN

PATIENCE_SECONDS = 60


class Daemon:
    """A hasrund on `directory`. It listens on a Unix socket there, or on `listen`."""

    def __init__(
        self,
        directory: Path,
        listen: str = "",
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.directory = directory
        self.listen = listen or f"unix:{directory}.socket"
        self.flags = list(flags)
        self.env = dict(env or {})
        self.log: list[str] = []
        self.start()

    @property
    def address(self) -> str:
        """What HASRUN_SERVER is set to."""
        plain = "--insecure" in self.flags and not self.listen.startswith("unix:")
        return f"http://{self.listen}" if plain else self.listen

    def start(self) -> None:
        """Returns once the daemon serves. After a restart its address is the same."""
        command = [str(BIN / "hasrund"), "--dir", str(self.directory), "--listen", self.listen]
        self.process = subprocess.Popen(
            command + self.flags,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="backslashreplace",
        )
        log = self.process.stderr
        assert log
        for line in log:
            self.log.append(line)
            if ready := re.search(r"listening on (?:https?://)?([^\s\"]+)", line):
                self.listen = ready[1]
                self._log_reader = threading.Thread(target=self.log.extend, args=[log])
                self._log_reader.start()
                return
        raise RuntimeError(f"hasrund exited with {self.process.wait()}: {''.join(self.log)}")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        status = self.process.wait(PATIENCE_SECONDS)
        self._log_reader.join()
        return status

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_memory_bytes(self) -> int:
        return peak_memory_bytes(self.process.pid)


def peak_memory_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def listener_pid(path: Path) -> int | None:
    """The process that listens on a Unix socket, if any does."""
    # Going through the directory's descriptor keeps the address short enough.
    directory = os.open(path.parent, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"/proc/self/fd/{directory}/{path.name}")
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return int(struct.unpack("3i", credentials)[0])
    except (ConnectionRefusedError, FileNotFoundError):
        return None
    finally:
        os.close(directory)


def kill_and_wait(pid: int) -> None:
    """Ends a process that was started through one of our children."""
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        try:
            signal.pidfd_send_signal(handle, signal.SIGKILL)
            select.select([handle], [], [], PATIENCE_SECONDS)
        finally:
            os.close(handle)
