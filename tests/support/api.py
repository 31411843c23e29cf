"""Any of a daemon's calls, by its name. Needs grpcio-reflection."""

import hashlib
from collections.abc import Iterator
from typing import Any

import grpc
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from tests.support.service import Service, secret_of

# These tell nothing of a store.
OPEN_SERVICES = ("grpc.health.", "grpc.reflection.")


def channel_to(service: Service) -> Any:
    trust = grpc.ssl_channel_credentials((service.directory / "hasrund.crt").read_bytes())
    return grpc.secure_channel(service.address, trust, [("grpc.enable_http_proxy", 0)])


class Api:
    def __init__(self, channel: Any) -> None:
        self.channel = channel
        database = ProtoReflectionDescriptorDatabase(self.channel)
        self._pool = descriptor_pool.DescriptorPool(database)
        names = [name for name in database.get_services() if not name.startswith(OPEN_SERVICES)]
        self.methods = {
            ("ByteStream." if name.endswith(".ByteStream") else "") + method.name: method
            for name in names
            for method in self._pool.FindServiceByName(name).methods
        }
        assert len(self.methods) == sum(len(self._pool.FindServiceByName(n).methods) for n in names)

    def request(self, name: str, /, **fields: Any) -> bytes:
        message = message_factory.GetMessageClass(self.methods[name].input_type)
        return bytes(message(**fields).SerializeToString())

    def path(self, name: str) -> str:
        method = self.methods[name]
        return f"/{method.containing_service.full_name}/{method.name}"

    def open(self, name: str, join: str | None, requests: Iterator[bytes]) -> Any:
        """On the wire every call is a stream in both directions."""
        headers = [("authorization", f"Bearer {secret_of(join)}")] if join else []
        return self.channel.stream_stream(self.path(name))(requests, metadata=headers, timeout=60)

    def outcome(
        self, name: str, join: str | None, namespace: str = "default", **fields: Any
    ) -> Any:
        is_ours = self.methods[name].full_name.startswith("hasrun.")
        fields["namespace_name" if is_ours else "instance_name"] = namespace
        if name.startswith("ByteStream."):
            upload = "" if name.endswith("Read") else "uploads/u/"
            fields = {"resource_name": f"{namespace}/{upload}blobs/{'0' * 64}/1"}
        if name == "Lease":
            fields = {"claim": fields}
        request = self.request(name, **fields)
        return drain(self.open(name, join, iter([request])))[0]


def drain(call: Any) -> tuple[Any, int]:
    """The code that the call ends with, and how many bytes came."""
    received = 0
    try:
        for response in call:
            received += len(response)
    except grpc.RpcError:
        pass
    return call.code(), received


def digest_of(data: bytes) -> dict[str, Any]:
    return {"sha256": hashlib.sha256(data).digest(), "size_bytes": len(data)}
