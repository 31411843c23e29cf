"""Each limit that docs/limits.md says is refused, under a cap on memory and time."""

import json
import os
import re
import resource
import struct
import subprocess
from pathlib import Path

import grpc
import pytest

from scripts.project import CMAKE_BUILD, ROOT
from tests.support.api import Api, channel_to, digest_of, drain
from tests.support.service import Service
from tests.support.team import Team

KIB, MIB = 1 << 10, 1 << 20
CPU_SECONDS = 5
# ASan maps terabytes.
MEMORY_BYTES = resource.RLIM_INFINITY if CMAKE_BUILD.name == "sanitize" else 1024 * MIB
HASH = bytes(32)
RECIPE = b"hasrun recipe 1\n"


def sized(size_bytes):
    return {"sha256": HASH, "size_bytes": size_bytes}


def string(data):
    return struct.pack(">I", len(data)) + data


def publish(*blobs, keys=(), **entry):
    sent = [{"digest": digest_of(data), "data": data} for data in (RECIPE, *blobs)]
    return "Publish", {"entry": {"recipe": digest_of(RECIPE)} | entry, "blobs": sent, "keys": keys}


def output(kind, digest, name=b"out"):
    return [{"name": name, "kind": kind, "digest": digest}]


def publish_directories(*paths):
    tree = b"hasrun tree 1\n" + b"".join(b"d" + string(path) for path in paths)
    return publish(tree, outputs=output("TREE", digest_of(tree)))


def token(**fields):
    return "CreateToken", {"secret_sha256": HASH, "user": "u", "role": "READER"} | fields


def ref(**fields):
    return "SetRefs", {"space": "OBJECTS", "refs": [{"name": b"n", "digest": sized(0)} | fields]}


def action(**result):
    digest = {"hash": HASH.hex(), "size_bytes": 1}
    return "UpdateActionResult", {"action_digest": digest, "action_result": result}


def zstd_upload(window, blocks):
    """`window` is the byte of the frame's header."""
    name = f"uploads/u/compressed-blobs/zstd/{HASH.hex()}/{MIB}"
    return "ByteStream.Write", {
        "resource_name": name,
        "data": b"\x28\xb5\x2f\xfd\0" + bytes([window]) + blocks,
    }


def names(count):
    return [f"n{number}" for number in range(count)]


# By the row's name: words of the refusal, and a call that is just past the limit.
CALLS = {
    "A message": ("larger than max", ("Lookup", {"fingerprints": [bytes(4 * MIB)]})),
    "Items in a message": ("limit of 10000", ("FindMissing", {"digests": [{}] * 10_001})),
    "Blobs in a message": ("limit of 2097152", ("ReadBatch", {"digests": [sized(2 * MIB + 1)]})),
    "A file": ("limit", ("Read", {"digest": sized((4 << 40) + 1)})),
    "A tree": ("limit of 536870912", publish(outputs=output("TREE", sized(512 * MIB + 1)))),
    "A path in a tree": (
        "not a name that a tree can hold",
        publish_directories(*(b"/".join([b"n" * 240] * depth) for depth in range(1, 18))),
    ),
    "A name in a tree": ("not a name that a tree can hold", publish_directories(b"n" * 256)),
    "A recipe": ("limit of 268435456", publish(recipe=sized(256 * MIB + 1))),
    "An entry": ("limit of 524288", publish(outputs=output("FILE", sized(1)) * 12_000)),
    "Keys of an entry": ("limit of 20000", publish(keys=[{}] * 20_001)),
    "A label": ("limit of 1024", publish(provenance={"label": bytes(KIB + 1)})),
    "A namespace's name": ("1 to 100", ("Lookup", {"namespace_name": "n" * 101})),
    "Namespaces that one reads through to": (
        "at most 8",
        ("ConfigureNamespace", {"read_through": {"names": names(9)}}),
    ),
    "Namespaces of one token": ("32", token(namespaces=names(33))),
    "A token's user": ("1 to 100 bytes", token(user="u" * 101)),
    "A token's lifetime": ("100 years", token(lifetime_seconds=101 * 365 * 86400)),
    "A ref's name": ("1536", ref(name=b"n" * 1537)),
    "A ref's note": ("limit of 1024", ref(note=bytes(KIB + 1))),
    "Refs in one call": ("limit of 1000", ("GetRefs", {"names": [b"n"] * 1001})),
    "Keys in one search": ("limit of 1000", ("FindEntries", {"keys": [HASH] * 1001})),
    "A ByteStream resource name": ("8192", ("ByteStream.Read", {"resource_name": "/" * 8193})),
    "The window of a zstd frame": ("limit of 8 MiB", zstd_upload(14 << 3, bytes(30))),
    "What zstd may add to a MiB of a stream": ("much larger", zstd_upload(0, bytes(300_000))),
    "An action's result": (
        "past the limit",
        action(output_files=[{"path": bytes(4 * MIB - 60 * KIB)}]),
    ),
    "An action's Tree message": (
        "past the limit",
        action(output_directories=[{"tree_digest": {"hash": "0" * 64, "size_bytes": 65 * MIB}}]),
    ),
}


def frame(header, data_bytes=0):
    return struct.pack(">II", len(header), data_bytes) + header


def deep(opening, closing, count):
    return opening * count + closing * count


# Likewise: words, the CLI's arguments, and files or "stdin" with their content.
COMMANDS = {
    "A config, certificate or key file": ("hasrun.toml", ["ls"], {"hasrun.toml": b"#" * (MIB + 1)}),
    "Dots in a config file": ("10000 dots", ["ls"], {"hasrun.toml": b"a." * 500_000 + b"a=1"}),
    "Steps in one lineage": ("10000", ["lineage", "--limit", "10001", "file"], {"file": b"x"}),
    "A frame": ("the limits are", ["agent"], {"stdin": frame(b"{}", 1024 * MIB + 1)}),
    "An object's key": ("1024", ["run", "-i", "x=s3://b/" + "k" * 1025, "--", "true"], {}),
}

# With tests of their own. Where a limit takes long to reach, they lower it or ask the parser.
ELSEWHERE = {
    "Calls in flight, and their messages": "test_a_thousand_clients",
    "What the items of one `BatchUpdateBlobs` decompress to": "a_batch_that_decompresses_past",
    "Streams in flight": "OverloadIsRefusedAndPasses",
    "Files and directories in a tree": "ATreePastItsCountIsRefused",
    "Conditions in a watch list": "AWatchListPastItsCountIsRefused",
    "Tokens of one daemon": "TokensPastTheirCountAreRefused",
    "What a holder shares with its waiters": "MalformedMessagesAreRefusedAndFreeTheLease",
    "Requests in flight, and open steps": "test_the_agent_refuses_steps",
}


def test_every_limit_that_is_refused_has_a_test():
    rows = [line.split("|")[1:-1] for line in (ROOT / "docs/limits.md").read_text().splitlines()]
    refused = {row[0].strip() for row in rows if row and row[-1].strip().startswith("Refused")}
    assert refused == {*CALLS, *COMMANDS, *ELSEWHERE}
    files = [*ROOT.glob("tests/*/*_test.cc"), *ROOT.glob("tests/*/test_*.py")]
    tests = " ".join(
        re.findall(r"(?m)^(?:def test|TEST)[^:{]*", "".join(map(Path.read_text, files)))
    )
    assert [name for name in ELSEWHERE.values() if name not in tests] == []


@pytest.fixture(scope="module")
def capped():
    with Team() as team, Service(team) as service, channel_to(service) as channel:
        resource.prlimit(service.daemon.process.pid, resource.RLIMIT_DATA, (MEMORY_BYTES,) * 2)
        yield service, Api(channel)


def refusal(capped, method, request):
    service, api = capped
    before = service.daemon.cpu_seconds()
    call = api.open(method, service.admin_join, iter([request]))
    codes = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED)
    assert drain(call)[0] in codes, call.details()
    assert service.daemon.cpu_seconds() - before < CPU_SECONDS
    assert api.outcome("Lookup", service.admin_join) == grpc.StatusCode.OK
    return call.details()


@pytest.mark.parametrize("limit", CALLS)
def test_the_daemon_refuses_a_call_past_a_limit(capped, limit):
    words, (method, fields) = CALLS[limit]
    assert words in refusal(capped, method, capped[1].request(method, **fields))


@pytest.mark.parametrize(
    ("method", "request_bytes"),
    [("WriteBatch", b"\x12\x00" * (2 * MIB - 1)), ("Lookup", deep(b"\x7b", b"\x7c", MIB))],
    ids=["two million items", "a million levels"],
)
def test_the_daemon_refuses_what_is_small_on_the_wire_alone(capped, method, request_bytes):
    assert len(refusal(capped, method, request_bytes)) < KIB


def test_the_daemon_refuses_a_batch_that_decompresses_past_its_limit(capped):
    service, api = capped
    item = {"digest": {"hash": HASH.hex(), "size_bytes": 16 * MIB + 1}, "compressor": "ZSTD"}
    request = api.request("BatchUpdateBlobs", requests=[item])
    # Each item has a status of its own.
    assert b"limit of 16777216" in next(
        api.open("BatchUpdateBlobs", service.admin_join, iter([request]))
    )


def under_caps(user, *arguments, **options):
    memory = "unlimited" if MEMORY_BYTES == resource.RLIM_INFINITY else MEMORY_BYTES
    caps = [f"--data={memory}", f"--cpu={CPU_SECONDS}"]
    return user.call("prlimit", *caps, "hasrun", *arguments, **options)


@pytest.mark.parametrize("limit", COMMANDS)
def test_the_client_refuses_input_past_a_limit(user, limit):
    words, arguments, files = COMMANDS[limit]
    for name, content in files.items():
        user.write(name, content)
    result = under_caps(user, *arguments, stdin=files.get("stdin", b""))
    assert result.status == 125
    assert words in result.err


def test_the_agent_answers_a_request_of_any_depth(user):
    nested = deep(b"[", b"]", 200_000)
    keys = [b"step", b"op", b"id"]
    requests = [frame(b'{"id":1,"op":"find","%s":%s}' % (key, nested)) for key in keys]
    result = under_caps(user, "agent", stdin=b"".join(requests))
    assert (result.status, result.out.count('"invalid_argument"')) == (0, len(keys))


@pytest.mark.slow
def test_the_agent_refuses_steps_past_its_limit(user):
    agent = user.spawn("hasrun", "agent", stdin=subprocess.PIPE).process
    replies = os.fdopen(agent.stdout.fileno(), "rb", closefd=False)
    for number in range(4097):
        step = {"recipe": [["step", "", str(number)]]}
        agent.stdin.write(frame(json.dumps({"id": 1, "op": "begin", "step": step}).encode()))
        reply = json.loads(replies.read(struct.unpack(">II", replies.read(8))[0]))
        assert ("error" in reply) == (number == 4096)
    assert "4096" in reply["error"]["message"]
