"""The cache without a function around it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Literal

from hasrun import _codecs, _hooks
from hasrun._agent import Agent, Bytes, Json, attach, bytes_of, text_of
from hasrun._errors import Error
from hasrun._options import Path

# Fields as (kind, name, value). A mapping stands for fields of the kind "parameter".
Recipe = Iterable[tuple[str, str, str | bytes]] | Mapping[str, str | bytes]
Space = Literal["names", "objects", "hashes"]

_LARGE_BYTES = 32 << 20


@dataclass(frozen=True)
class Output:
    name: str
    kind: Literal["file", "executable", "tree", "symlink"]
    digest: str  # "SHA256/SIZE"

    @staticmethod
    def from_json(output: Json, data: memoryview) -> "Output":
        return Output(text_of(output["name"], data), output["kind"], output["digest"])


@dataclass(frozen=True)
class Entry:
    """A stored result."""

    fingerprint: str
    outputs: Mapping[str, Output]
    stdout: str  # A digest. For a cached function, that of its serialised result.
    label: str
    user: str
    host: str
    created: datetime
    seconds: float

    @staticmethod
    def from_json(entry: Json, data: memoryview) -> "Entry":
        outputs = [Output.from_json(output, data) for output in entry["outputs"]]
        plain = ("fingerprint", "stdout", "label", "user", "host", "seconds")
        return Entry(
            outputs={output.name: output for output in outputs},
            created=datetime.fromtimestamp(entry["created"], timezone.utc),
            **{name: entry[name] for name in plain},
        )


@dataclass(frozen=True)
class Ref:
    """A name for an entry, by `fingerprint`, or for a blob, by `digest`."""

    name: str
    fingerprint: str | None = None
    digest: str | None = None
    note: str = ""
    user: str = ""

    @staticmethod
    def from_json(ref: Json, data: memoryview) -> "Ref":
        name, note = text_of(ref["name"], data), text_of(ref["note"], data)
        return Ref(name, ref.get("fingerprint"), ref.get("digest"), note, ref["user"])


def _fields(recipe: Recipe, data: bytearray) -> list[list[object]]:
    if isinstance(recipe, Mapping):
        recipe = [("parameter", name, value) for name, value in recipe.items()]
    return [[attach(p, data) if isinstance(p, bytes) else p for p in field] for field in recipe]


class Client:
    """Thread-safe, and usable after a fork. Its methods raise hasrun.Error.

    What is left empty comes from the environment and the config files, as for the CLI.
    """

    def __init__(self, server: str = "", namespace: str = "") -> None:
        given = {b"HASRUN_SERVER": server, b"HASRUN_NAMESPACE": namespace}
        self._settings = {name: os.fsencode(value) for name, value in given.items() if value}
        self._agent: Agent | None = None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._agent:
            self._agent.close()

    def _connect(self) -> Agent:
        if observer := _hooks.enclosing():
            observer.report({"did": "connect", "name": "the cache"})
        if not self._agent or not self._agent.is_current():
            with _hooks.unobserved():
                self._agent = Agent(self._settings)
        return self._agent

    def _ask(self, op: str, data: Bytes = b"", /, **request: Any) -> tuple[Json, memoryview]:
        return self._connect().ask(op, request, data)

    def hash(self, paths: Iterable[Path]) -> list[Output]:
        """Names files and directories by content. An unchanged file is read once."""
        reply, data = self._ask("hash", paths=[os.fspath(path) for path in paths])
        return [Output.from_json(output, data) for output in reply["outputs"]]

    def lookup(self, key: Recipe | str) -> Entry | None:
        """The result of a recipe, or with a fingerprint."""
        return self.lookup_many([key])[0]

    def lookup_many(self, keys: Iterable[Recipe | str]) -> list[Entry | None]:
        """In one round trip."""
        parts = bytearray()
        asked = [
            {"fingerprint": key} if isinstance(key, str) else {"recipe": _fields(key, parts)}
            for key in keys
        ]
        reply, data = self._ask("lookup", parts, keys=asked)
        return [r.get("entry") and Entry.from_json(r["entry"], data) for r in reply["results"]]

    def store(
        self,
        recipe: Recipe,
        *,
        files: Mapping[str, Path] | None = None,
        values: Mapping[str, bytes] | None = None,
        label: str = "",
        seconds: float = 0,
        replace: bool = False,
    ) -> Entry:
        """Returns the entry that stands: an earlier one wins, unless you `replace` it."""
        parts = bytearray()
        entry = {
            "recipe": _fields(recipe, parts),
            "files": {name: os.fspath(path) for name, path in (files or {}).items()},
            "values": {name: attach(value, parts) for name, value in (values or {}).items()},
        }
        entry |= {"label": label, "seconds": seconds, "replace": replace}  # type: ignore[dict-item]
        reply, data = self._ask("store", parts, entries=[entry])
        return Entry.from_json(reply["results"][0]["entry"], data)

    def restore(self, what: Output | Entry, path: Path) -> list[str]:
        """Makes `path` a copy of an output, or puts an entry's outputs below it.

        Returns where any files of the user's that stood there went.
        """
        item: Json
        if isinstance(what, Entry):
            item = {"fingerprint": what.fingerprint, "directory": os.fspath(path)}
        else:
            item = {"output": {"kind": what.kind, "digest": what.digest}, "path": os.fspath(path)}
        reply, data = self._ask("restore", items=[item])
        return [text_of(place, data) for place in reply["displaced"]]

    def read(self, what: Output | str) -> bytes:
        """The verified bytes of an output, or with a digest."""
        digest = what if isinstance(what, str) else what.digest
        size = digest.partition("/")[2]
        if size.isdigit() and int(size) > _LARGE_BYTES:
            return bytes(_codecs.read_large(self._connect(), digest))
        reply, data = self._ask("read", digests=[digest])
        if reply["blobs"][0] is None:
            raise Error(f"the cache lacks the blob {digest}", "not_found")
        return bytes(bytes_of(reply["blobs"][0], data))

    def get_refs(self, names: Sequence[str], *, space: Space = "names") -> list[Ref | None]:
        reply, data = self._ask("get_refs", space=space, names=list(names))
        return [ref and Ref.from_json(ref, data) for ref in reply["refs"]]

    def set_refs(
        self, refs: Sequence[Ref], *, space: Space = "names", replace: bool = False
    ) -> list[Ref]:
        """Returns what each name stands for now. One with another target was refused."""
        asked = [
            {
                "name": ref.name,
                "fingerprint": ref.fingerprint,
                "digest": ref.digest,
                "note": ref.note,
            }
            for ref in refs
        ]
        reply, data = self._ask("set_refs", space=space, refs=asked, replace=replace)
        return [Ref.from_json(ref, data) for ref in reply["refs"]]

    def delete_refs(self, names: Sequence[str], *, space: Space = "names") -> list[bool]:
        """Returns whether each was there."""
        return list(self._ask("delete_refs", space=space, names=list(names))[0]["deleted"])

    def list_refs(self, prefix: str = "", *, space: Space = "names") -> list[Ref]:
        reply, data = self._ask("list_refs", space=space, prefix=prefix)
        return [Ref.from_json(ref, data) for ref in reply["refs"]]
