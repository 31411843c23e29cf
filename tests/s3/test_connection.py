"""Credentials, and a store that misbehaves."""

import contextlib
import http.client
import http.server
import json
import signal
import threading

import pytest

from tests.support.minio import KEY_ID, SECRET, serving
from tests.support.service import eventually

UNSET = dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
LARGE = ("yes | head -c 40000000 > out", "-o")


@pytest.fixture
def run_flags():
    return ["--no-observe"]


@contextlib.contextmanager
def meddling(minio, meddle):
    """A way to the store on which `meddle(method, path)` may answer in its place."""

    class Relay(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = meddle(self.command, self.path)
            if isinstance(answer, tuple):
                status, content = answer
                headers = [("Content-Length", len(content))]
            else:
                with contextlib.closing(http.client.HTTPConnection(minio.url[7:])) as store:
                    store.request(self.command, self.path, body, dict(self.headers))
                    response = store.getresponse()
                    status, headers = response.status, response.getheaders()
                    content = response.read()
            self.send_response_only(status)
            for name, value in headers:
                if name != "Transfer-Encoding":
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content[: len(content) // 2] if answer == "cut" else content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with serving(Relay) as url:
        yield {"AWS_ENDPOINT_URL": url}


def read(user, bucket, **env):
    bucket.put("in", "abc\n")
    return user.sh("cat data", "-i", f"data={bucket.uri}/in", env=env)


def open_uploads(bucket):
    return bucket.api.list_multipart_uploads(Bucket=bucket.name, Prefix="out").get("Uploads", [])


@pytest.mark.parametrize("line_end", ["\n", " \r\n"])
def test_a_profile_gives_the_endpoint_and_the_keys(user, bucket, minio, line_end):
    config = [
        *("\ufeff# For the lab", "[profile  lab]", "services = ours", "[services ours]"),
        *("s3 =", f"  endpoint_url = {minio.url}/"),
    ]
    keys = ["[lab]", f"aws_access_key_id={KEY_ID}", f"AWS_SECRET_ACCESS_KEY = {SECRET}"]
    user.write(user.home / ".aws/config", line_end.join(config))
    user.write(user.home / ".aws/credentials", line_end.join(keys))
    # If the profile's endpoint were missed, the request would end here too.
    fence = {"https_proxy": minio.url}
    assert read(user, bucket, **UNSET, **fence, AWS_PROFILE="lab").out == "abc\n"
    assert "'other'" in read(user, bucket, AWS_PROFILE="other").err


def test_a_credential_process_is_asked_once_and_its_output_never_shown(user, bucket):
    user.write(user.home / ".aws/config", "[default]\ncredential_process = sh ~/keys.sh\n")
    env = UNSET | {"AWS_ENDPOINT_URL": bucket.minio.url}
    keys = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET}
    keys["Expiration"] = "2100-01-01T00:00:00Z"
    user.write(user.home / "keys.sh", f"echo asked >&2; echo '{json.dumps(keys)}'")
    result = read(user, bucket, **env)
    assert (result.out, result.err.count("asked")) == ("abc\n", 1)
    user.write(user.home / "keys.sh", f"echo '{SECRET}'")
    result = read(user, bucket, **env)
    assert result.status == 125
    assert "credential_process" in result.err
    assert SECRET not in result.err


def test_without_credentials_only_a_public_bucket_is_read(user, bucket):
    env = UNSET | {"AWS_ENDPOINT_URL": bucket.minio.url}
    assert "no credentials were found" in read(user, bucket, **env).err
    allow = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    policy = {
        "Version": "2012-10-17",
        "Statement": [allow | {"Resource": f"arn:aws:s3:::{bucket.name}/*"}],
    }
    bucket.api.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps(policy))
    assert read(user, bucket, **env).out == "abc\n"


def test_every_request_may_fail_once(user, teammate, bucket, minio):
    seen = []

    def meddle(method, path):
        seen.append((method, path))
        if seen.count((method, path)) > 1:
            return None
        if method == "POST":
            return 200, b"<Error><Code>InternalError</Code></Error>"
        return "cut" if method == "GET" else (503, b"<Error><Code>SlowDown</Code></Error>")

    with meddling(minio, meddle) as env:
        assert user.sh(*LARGE, f"out={bucket.uri}/out", env=env).outcome == "stored"
        copy = teammate.sh("uniq -c in", "-i", f"in={bucket.uri}/out", env=env)
    assert copy.out.split() == ["20000000", "y"]


def test_an_object_that_changes_between_the_look_and_the_read_is_looked_at_again(
    user, bucket, minio
):
    changes = ["xyz\n"]

    def meddle(method, _):
        if method == "GET" and changes:
            bucket.put("in", changes.pop())

    with meddling(minio, meddle) as env:
        assert read(user, bucket, **env).out == "xyz\n"


@pytest.mark.parametrize("script", ["echo made > out", LARGE[0]])
def test_an_object_that_appears_during_an_upload_is_not_replaced(user, bucket, minio, script):
    def meddle(method, _):
        if method == "PUT":
            bucket.put("out", "someone's")

    with meddling(minio, meddle) as env:
        assert user.sh(script, "-o", f"out={bucket.uri}/out", env=env).status == 125
    assert (bucket.get("out"), open_uploads(bucket)) == (b"someone's", [])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_upload_leaves_no_parts(user, bucket, minio, how):
    sending, over = threading.Event(), threading.Event()

    def meddle(method, _):
        if method != "PUT":
            return None
        sending.set()
        over.wait(60)
        return 500, b""

    with meddling(minio, meddle) as env:
        job = user.start(*LARGE, f"out={bucket.uri}/out", env=env)
        assert sending.wait(60)
        assert open_uploads(bucket)
        job.process.send_signal(how)
        assert job.finish().status != 0
        eventually(lambda: not open_uploads(bucket))
        over.set()
    assert bucket.keys() == []


@pytest.mark.parametrize("key", ["p/../../escaped", "p//x", "p/.git/config"])
def test_keys_that_are_unsafe_as_paths_are_refused(user, minio, key):
    item = f"<Contents><Key>{key}</Key><ETag>e</ETag><Size>0</Size></Contents>"
    listing = f"<ListBucketResult>{item}</ListBucketResult>".encode()
    with meddling(minio, lambda *_: (200, listing)) as env:
        assert user.sh("true", "-i", "data=s3://bucket/p/", env=env).status == 125
    assert not [path for path in user.home.rglob("*") if path.name in ("escaped", "config", "x")]
