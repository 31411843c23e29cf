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
    def __init__(self, url: str, events: list[Any]) -> None:
        self.url = url
        self._events = events
        self.env = {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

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

    host = spare_loopback_host()
    url = f"http://{host}:9000"

    def is_ready() -> bool:
        assert process.poll() is None, "minio has exited"
        try:
            socket.create_connection((host, 9000)).close()
            http_get(f"{url}/minio/health/cluster")
        except OSError:
            return False
        return True

    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, serving(Log) as log_url:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_AUDIT_WEBHOOK_ENABLE": "on" if logged else "off",
            "MINIO_AUDIT_WEBHOOK_ENDPOINT": log_url,
        }
        command = [program, "server", "--quiet", "--address", f"{host}:9000", f"{home}/data"]
        process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL)
        try:
            eventually(is_ready)
            yield Minio(url, events)
        finally:
            process.kill()
            process.wait()
