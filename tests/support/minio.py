"""A real S3 store on loopback, and its own log of requests."""

import http.server
import json
import os
import socket
import subprocess
import tempfile
import threading
import urllib.error
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tests.support.service import eventually, http_get, spare_loopback_host

PACKAGE = "minio-server=2025.01.20.14.49.07"
KEY_ID = "hasrun-test"
SECRET = "hasrun/test+secret"


@contextmanager
def serving(handler: type[http.server.BaseHTTPRequestHandler]) -> Iterator[str]:
    """Yields the URL of an HTTP server on loopback."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Minio:
    """It keeps its objects and its address when it is killed and started again."""

    def __init__(self, program: str, home: str, log_url: str, events: list[Any]) -> None:
        self._host = spare_loopback_host()
        self.url = f"http://{self._host}:9000"
        self._events = events
        self.data = Path(home, "data")
        self._command = [program, "server", "--quiet", "--address", f"{self._host}:9000"]
        self._server_env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_AUDIT_WEBHOOK_ENABLE": "on" if log_url else "off",
            "MINIO_AUDIT_WEBHOOK_ENDPOINT": log_url,
        }
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self) -> None:
        """Returns once it serves."""
        self.process = subprocess.Popen(
            [*self._command, str(self.data)], env=self._server_env, stdin=subprocess.DEVNULL
        )
        eventually(self._is_ready)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, "minio has exited"
        try:
            socket.create_connection((self._host, 9000)).close()
            http_get(f"{self.url}/minio/health/cluster")
        except OSError:
            return False
        return True

    def request(self, method: str, uri: str, body: bytes = b"") -> str:
        """The answer to a signed request for s3://BUCKET/KEY?QUERY."""
        sign = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY_ID}:{SECRET}"]
        sign += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        send = ["-X", method, f"{self.url}/{uri.removeprefix('s3://')}"]
        send += ["--data-binary", "@-"] if body else []
        command = ["curl", "-q", "-fsS", "--noproxy", "*", *sign, *send]
        return subprocess.check_output(command, input=body).decode()

    def make_bucket(self) -> str:
        """The URI of a new one."""
        self.request("PUT", uri := f"s3://b{uuid.uuid4().hex}")
        return uri

    def take_requests(self, bucket: str) -> list[str]:
        """The names of hasrun's calls on a bucket since this was last asked, sorted."""
        # The log comes a little late, and in order.
        marker = uuid.uuid4().hex
        with suppress(urllib.error.HTTPError):
            http_get(f"{self.url}/{bucket}/{marker}")
        eventually(lambda: any(event["api"].get("object") == marker for event in self._events))
        events, self._events[:] = self._events[:], []
        return sorted(
            event["api"]["name"]
            for event in events
            if event["api"].get("bucket") == bucket and event.get("userAgent") == "hasrun"
        )


@contextmanager
def running_minio(program: str = "minio", *, logged: bool = True) -> Iterator[Minio]:
    events: list[Any] = []

    class Log(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            lines = self.rfile.read(int(self.headers["Content-Length"])).splitlines()
            events.extend(event for event in map(json.loads, lines) if "api" in event)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, serving(Log) as log_url:
        minio = Minio(program, home, log_url if logged else "", events)
        try:
            minio.start()
            yield minio
        finally:
            minio.kill()
