"""Servers of the Remote Execution API, each on a core of its own, and the load on them.

All three verify what they are sent, sync it before they answer, and give a hit only if its
outputs exist. Within that, each has its fastest settings.
"""

import json
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.project import BIN
from tests.bench.harness.bench import GIB, MIB, Bench
from tests.support.daemon import peak_memory_bytes
from tests.support.service import secret_of

CLIENT_CORE, SERVER_CORE = (str(core) for core in sorted(os.sched_getaffinity(0))[-2:])


@dataclass(frozen=True)
class Mode:
    tls: bool = False
    zstd: bool = False


class Server:
    name = ""

    def __init__(self, program: str, directory: Path, key_pair: Path) -> None:
        self.program = program
        self.directory = directory / self.name
        self.certificate = key_pair.with_suffix(".crt")
        self.key = key_pair.with_suffix(".key")
        self.host = "127.0.0.1"
        self.port = 0
        self.mode = Mode()
        self.environment = dict(os.environ)
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    def arguments(self) -> Sequence[str | Path]:
        raise NotImplementedError

    def launch(self, mode: Mode) -> None:
        """Doesn't wait for it."""
        self.mode = mode
        self.port = spare_port(self.host)
        self.directory.mkdir(parents=True, exist_ok=True)
        with self.directory.with_suffix(".log").open("ab") as log:
            command = ["taskset", "-c", SERVER_CORE, self.program, *self.arguments()]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)

    def await_port(self) -> None:
        assert self.process
        while True:
            with socket.socket() as probe:
                if probe.connect_ex((self.host, self.port)) == 0:
                    return
            try:
                self.process.wait(0.005)
            except subprocess.TimeoutExpired:
                continue
            log = self.directory.with_suffix(".log").read_text(errors="replace")
            raise RuntimeError(f"{self.name} ended:\n{log[-2000:]}")

    def turn_on_tls(self) -> bool:
        """Returns whether that took a restart."""
        self.kill()
        self.launch(Mode(tls=True))
        self.await_port()
        return True

    def read_files(self) -> None:
        """Brings into the page cache what no call of the load generator's would."""

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def peak_memory_bytes(self) -> int:
        assert self.process
        return peak_memory_bytes(self.process.pid)

    def start_load(self, workload: str, *flags: str) -> subprocess.Popen[bytes]:
        assert self.process
        trust = ["--trust", str(self.certificate)] if self.mode.tls else []
        command = [str(BIN / "load_generator"), self.address, workload, *trust, *flags]
        return subprocess.Popen(
            ["taskset", "-c", CLIENT_CORE, *command, "--pid", str(self.process.pid)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self.environment,
        )

    def load(self, workload: str, *flags: str) -> Any:
        output, errors = self.start_load(workload, *flags).communicate()
        if not output:
            raise RuntimeError(f"{workload} on {self.name} failed: {errors.decode()}")
        return json.loads(output)


class Hasrund(Server):
    name = "hasrund"

    def arguments(self) -> Sequence[str | Path]:
        common = ["--dir", str(self.directory), "--listen", self.address]
        if not self.mode.tls:
            self.environment["HASRUN_SERVER"] = f"http://{self.address}"
            return [*common, "--insecure"]
        listen = ["--listen", f"unix:{self.directory}/socket"]
        return [*common, *listen, "--tls-certificate", self.certificate, "--tls-key", self.key]

    def read_files(self) -> None:
        # The first pass is slow enough for a virtual machine to drop its start again.
        for path in 2 * list(self.directory.glob("index/*.sst")):
            # A compaction may have deleted it.
            with suppress(FileNotFoundError):
                path.read_bytes()

    def await_port(self) -> None:
        super().await_port()
        if self.mode.tls:
            create = ["admin", "token", "create", "load"]
            owner = {**os.environ, "HASRUN_SERVER": f"unix:{self.directory}/socket"}
            join = subprocess.check_output(
                [BIN / "hasrun", *create], env=owner, text=True, stderr=subprocess.DEVNULL
            ).strip()
            self.environment.pop("HASRUN_SERVER", None)
            self.environment.update(HASRUN_TOKEN=join, HASRUN_LOAD_SECRET=secret_of(join))


class BazelRemote(Server):
    name = "bazel-remote"

    def arguments(self) -> Sequence[str | Path]:
        flags = {
            "dir": self.directory,
            "max_size": 200,
            "grpc_address": self.address,
            "http_address": f"{self.host}:{spare_port(self.host)}",
            "access_log_level": "none",
            "storage_mode": "zstd" if self.mode.zstd else "uncompressed",
            "zstd_implementation": "cgo",
        }
        if self.mode.tls:
            flags.update(tls_cert_file=self.certificate, tls_key_file=self.key)
        return [f"--{name}={value}" for name, value in flags.items()]


class NativeLink(Server):
    name = "nativelink"
    tls_port = 0

    def turn_on_tls(self) -> bool:
        self.mode, self.port = Mode(tls=True), self.tls_port
        return False

    def files(self, name: str) -> Any:
        paths = {f"{kind}_path": f"{self.directory}/{name}-{kind}" for kind in ("content", "temp")}
        return {"filesystem": {**paths, "read_buffer_size": MIB}}

    def remembered(self, name: str) -> Any:
        memory = {"memory": {"eviction_policy": {"max_bytes": GIB // 2}}}
        slow = self.files(name)
        del slow["filesystem"]["read_buffer_size"]
        return {"fast_slow": {"fast": memory, "slow": slow}}

    def arguments(self) -> Sequence[str | Path]:
        by_size = {"lower_store": self.remembered("small"), "upper_store": self.files("large")}
        blobs = {"size_partitioning": {"size": 128 * 1024, **by_size}}
        actions = {"backend": self.remembered("ac"), "cas_store": {"ref_store": {"name": "cas"}}}
        listener: dict[str, Any] = {
            "socket_address": self.address,
            "advanced_http": {
                "experimental_http2_initial_stream_window_size": 8 * MIB,
                "experimental_http2_initial_connection_window_size": 16 * MIB,
                "experimental_http2_max_frame_size": MIB,
            },
        }
        self.tls_port = self.port if self.mode.tls else spare_port(self.host)
        key_pair = {"cert_file": str(self.certificate), "key_file": str(self.key)}
        secure = listener | {"socket_address": f"{self.host}:{self.tls_port}", "tls": key_pair}
        listeners = [secure] if self.mode.tls else [secure, listener]
        services = {
            "cas": [{"cas_store": "cas"}],
            "ac": [{"ac_store": "ac"}],
            "capabilities": [{"remote_cache_compression": True}],
            "bytestream": [{"cas_store": "cas", "max_bytes_per_stream": MIB}],
        }
        verified = {"backend": blobs, "verify_size": True, "verify_hash": True}
        config = {
            "stores": [
                {"name": "cas", "verify": verified},
                {"name": "ac", "completeness_checking": actions},
            ],
            "servers": [{"listener": {"http": one}, "services": services} for one in listeners],
        }
        path = self.directory / "config.json"
        path.write_text(json.dumps(config))
        self.environment.update(RUST_LOG="error", OTEL_SDK_DISABLED="true")
        return [path]


def spare_port(host: str) -> int:
    with socket.socket() as probe:
        probe.bind((host, 0))
        return int(probe.getsockname()[1])


def installed_peers(bench: Bench) -> dict[type[Server], str]:
    found = {kind: shutil.which(kind.name, path=bench.path) for kind in (BazelRemote, NativeLink)}
    return {kind: program for kind, program in found.items() if program}


@contextmanager
def servers(
    bench: Bench, directory: Path, peers: dict[type[Server], str]
) -> Iterator[list[Server]]:
    """Ours comes first. None has been launched."""
    key_pair = bench.team.root / "servers"
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-nodes", "-subj", "/CN=servers", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", f"{key_pair}.key", "-out", f"{key_pair}.crt"),
        ],
        check=True,
        capture_output=True,
    )
    programs: dict[type[Server], str] = {Hasrund: str(BIN / "hasrund"), **peers}
    made = [kind(program, directory, key_pair) for kind, program in programs.items()]
    try:
        yield made
    finally:
        for server in made:
            server.kill()
