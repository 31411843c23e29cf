"""Tries every call that the daemon says it serves, so that new ones are covered too."""

import queue

import grpc
import pytest

from tests.support.api import Api, channel_to, digest_of, drain
from tests.support.service import eventually

Code = grpc.StatusCode
REFUSALS = {Code.UNAUTHENTICATED, Code.PERMISSION_DENIED}

# From the weakest on.
TOKENS = {
    "reader": ["--role", "reader"],
    "writer": ["--role", "writer"],
    "admin": ["--role", "admin"],
    "operator": ["--role", "admin", "--all-namespaces"],
}
# A call that isn't listed must be the operator's alone.
WEAKEST = {
    "reader": "Lookup ListEntries FindWatchLists ReadBatch Read Hold ReportDamage "
    "GetCaller GetStats GetNamespace FindEntries ListKeys GetRefs ListRefs "
    "GetCapabilities GetActionResult FindMissingBlobs BatchReadBlobs GetTree ByteStream.Read",
    "writer": "Publish FindMissing WriteBatch Write QueryWrite Lease SetRefs DeleteRefs "
    "UpdateActionResult BatchUpdateBlobs ByteStream.Write ByteStream.QueryWriteStatus",
    "admin": "Evict Pin ListSummaries CreateToken ListTokens RevokeTokens",
}


@pytest.fixture
def api(service):
    api = Api(channel_to(service))
    assert set(" ".join(WEAKEST.values()).split()) <= api.methods.keys()
    with api.channel:
        yield api


def test_every_call_needs_a_live_token(service, api):
    revoked = service.token("gone", *TOKENS["operator"])
    service.admin("token", "revoke", revoked)
    expired = service.token("late", *TOKENS["operator"], "--expires", "1s")
    eventually(lambda: api.outcome("GetCaller", expired) != Code.OK)
    for join in [None, revoked, expired]:
        for name in api.methods:
            assert api.outcome(name, join) == Code.UNAUTHENTICATED, name


def test_every_call_needs_its_role(service, api):
    needed = {name: role for role, names in WEAKEST.items() for name in names.split()}
    order = list(TOKENS)
    for role, flags in TOKENS.items():
        join = service.token(role, *flags)
        for name in api.methods:
            outcome = api.outcome(name, join)
            if order.index(role) < order.index(needed.get(name, "operator")):
                assert outcome == Code.PERMISSION_DENIED, (name, role)
            else:
                assert outcome not in REFUSALS | {Code.UNIMPLEMENTED}, (name, role)


def test_every_call_refuses_another_namespaces_token(service, api):
    join = service.token("head", "--role", "admin", "--namespace", "lab")
    for name in api.methods:
        assert api.outcome(name, join, "default") == Code.PERMISSION_DENIED, name


def test_every_admins_act_is_audited(service, api):
    others = f"{WEAKEST['reader']} {WEAKEST['writer']}".split()
    acts = {name for name in api.methods if name not in others and not name.startswith("List")}
    for name in api.methods:
        api.outcome(name, service.admin_join)
    ended = [event for event in service.audit() if "outcome" in event]
    assert {event["act"] for event in ended} == acts
    assert {event["user"] for event in ended} == {"admin"}


def test_a_stream_without_a_token_is_ended_before_it_sends_anything(api):
    pieces = queue.Queue()
    assert api.open("Write", None, iter(pieces.get, None)).code() == Code.UNAUTHENTICATED
    pieces.put(None)


def open_upload(api, join, data):
    """Returns once the daemon has taken the first half."""
    pieces = queue.Queue()
    names = {"digest": digest_of(data), "upload_id": b"0123456789abcdef"}
    pieces.put(api.request("Write", data=data[: len(data) // 2], **names))
    return api.open("Write", join, iter(pieces.get, None)), pieces


def test_revoking_ends_an_idle_upload(service, api):
    join = service.token("alice")
    call, pieces = open_upload(api, join, b"x" * 2_000_000)
    eventually(lambda: service.metrics()["hasrun_received_bytes_total"] > 0)
    service.admin("token", "revoke", join)
    assert call.code() == Code.CANCELLED
    pieces.put(None)


def test_an_upload_cannot_outlast_its_token(service, api):
    data = b"x" * 2_000_000
    join = service.token("alice", "--expires", "4s")
    call, pieces = open_upload(api, join, data)
    eventually(lambda: api.outcome("GetCaller", join) != Code.OK)
    pieces.put(api.request("Write", data=data[len(data) // 2 :]))
    pieces.put(None)
    assert drain(call)[0] == Code.UNAUTHENTICATED
    assert api.outcome("Read", service.admin_join, digest=digest_of(data)) == Code.NOT_FOUND


def test_revoking_ends_a_download(service, api):
    data = bytes(100_000_000)
    service.operator.write("large", data)
    assert service.operator.hasrun("put", "large").status == 0
    join = service.token("alice")
    call = api.open("Read", join, iter([api.request("Read", digest=digest_of(data))]))
    next(call)
    service.admin("token", "revoke", join)
    code, received = drain(call)
    assert code in {Code.CANCELLED, Code.UNAUTHENTICATED}
    assert received < len(data) / 2
