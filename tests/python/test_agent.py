"""The agent's protocol, as a host in any language meets it."""

import json
import os
import random
import re
import select
import struct
import subprocess
import sys

import pytest

from scripts.project import ROOT

RECIPE = [["function", "", "f"]]


class Host:
    def __init__(self, user, command=("hasrun", "agent")):
        self.process = user.spawn(*command, stdin=subprocess.PIPE).process
        self.replies = os.fdopen(self.process.stdout.fileno(), "rb", closefd=False)

    def send(self, header, data=b""):
        text = header if isinstance(header, bytes) else json.dumps({"id": 1} | header).encode()
        self.process.stdin.write(struct.pack(">II", len(text), len(data)) + text + data)

    def receive(self):
        header_size, data_size = struct.unpack(">II", self.replies.read(8))
        return json.loads(self.replies.read(header_size)) | {"data": self.replies.read(data_size)}

    def ask(self, op, **request):
        self.send({"op": op} | request)
        return self.receive()


@pytest.fixture
def host(user):
    return Host(user)


def test_the_manuals_example_works(user):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/agent.md").read_text(), re.DOTALL)[1]
    assert user.call(sys.executable, "-c", example).status == 0


def test_a_request_that_waits_holds_up_no_other(host):
    call = host.ask("begin", step={"recipe": RECIPE})["call"]
    host.send({"id": 2, "op": "begin", "step": {"recipe": RECIPE}})
    assert host.ask("hello")["protocol"] == 1
    host.send({"id": 3, "op": "finish", "call": call, "value": {"at": 1, "size": 2}}, b"-\xff\0-")
    replies = {reply["id"]: reply for reply in (host.receive(), host.receive())}
    assert replies[3]["outcome"] == "stored"
    assert (replies[2]["outcome"], replies[2]["data"]) == ("hit", b"\xff\0")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (b"{", "isn't JSON"),
        (b'"\xff"', "isn't JSON"),
        (b"[" * 20_000 + b"]" * 20_000, "must be an object"),
        (b'{"op": "hello"}', "id"),
        ({"op": "nope"}, "no op 'nope'"),
        ({"op": "hash", "path": ["a"]}, "'path' is unknown"),
        ({"op": "hash", "paths": "a"}, "'paths' must be a list"),
        ({"op": "hash", "paths": ["a\0b"]}, "NUL"),
        ({"op": "hash", "paths": [{"at": 0, "size": 1}]}, "within the frame's data"),
        ({"op": "lookup", "keys": [{"fingerprint": "abc"}]}, "64 hexadecimal"),
        ({"op": "lookup", "keys": [{"recipe": [["a", "b"]]}]}, "[kind, name, value]"),
        ({"op": "read", "digests": ["abc"]}, "SHA256/SIZE"),
        ({"op": "begin", "step": {"recipe": RECIPE, "input": ["a"]}}, "'input' is unknown"),
        ({"op": "begin", "step": {}}, "'recipe' must be given"),
        ({"op": "finish", "call": 9}, "no call 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why_and_the_agent_goes_on(host, header, cause):
    host.send(header)
    error = host.receive()["error"]
    assert error["code"] == "invalid_argument"
    assert cause in error["message"]
    assert "error" not in host.ask("hello")


def test_values_of_any_type_under_any_key_get_an_answer(host):
    chance = random.Random(int(os.environ.get("HASRUN_TEST_SEED", "1")))
    keys = "step recipe keys entries files values items output call reports each refs names at size"

    def value(depth):
        if depth == 0 or chance.random() < 0.3:
            return chance.choice([None, True, -1, 1, 1e99, "", "a", RECIPE])
        if chance.random() < 0.4:
            return [value(depth - 1) for _ in range(chance.randrange(3))]
        return {chance.choice(keys.split()): value(depth - 1) for _ in range(chance.randrange(3))}

    firsts = {"lookup": "keys", "store": "entries", "restore": "items", "find": "step"}
    firsts |= {"explain": "step", "note": "call", "set_refs": "refs", "read": "digests"}
    for _ in range(400):
        op = chance.choice(list(firsts))
        assert host.ask(op, **{firsts[op]: value(3)})["id"] == 1


@pytest.mark.parametrize(
    ("given", "cause"), [(b'{"op": "hello"}\n', "big-endian"), (b"\0\0\0\5\0\0\0\0{", "middle")]
)
def test_input_that_isnt_frames_ends_the_agent_with_the_reason(user, given, cause):
    result = user.hasrun("agent", stdin=given)
    assert result.status == 125
    assert cause in result.err
    assert cause in json.loads(result.stdout[8:])["error"]["message"]


def test_when_its_input_ends_the_agent_puts_outputs_back(user, host):
    user.write("out", "mine")
    assert host.ask("begin", step={"recipe": RECIPE, "outputs": ["out"]})["outcome"] == "compute"
    assert not (user / "out").exists()
    host.process.stdin.close()
    assert host.process.wait() == 0
    assert user.read("out") == "mine"


def test_the_agent_ends_with_its_parent_though_its_input_is_open(user):
    script = 'exec 3<&0; hasrun agent <&3 & echo "$!" >&2; wait'
    host = Host(user, ["sh", "-c", script])
    agent = os.pidfd_open(int(host.process.stderr.readline()))
    host.ask("hello")
    host.process.kill()
    assert select.select([agent], [], [], 30)[0]
    os.close(agent)


def test_a_credential_in_a_value_is_refused(user):
    user.env["HF_TOKEN"] = "made-up-token"
    entry = {"recipe": RECIPE, "values": {"v": "a made-up-token"}}
    assert "HF_TOKEN" in Host(user).ask("store", entries=[entry])["error"]["message"]
    assert user.entries() == []
