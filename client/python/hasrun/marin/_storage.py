"""Directories that may be local or anywhere that fsspec reaches."""

import hashlib
import importlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hasrun._client import Client, Ref
from hasrun._errors import Error

# Relative paths of files, each with its digest.
Manifest = dict[str, str]

# Of what file systems tell of an object, these change whenever it is written.
_VERSION_KEYS = ("generation", "VersionId", "ETag", "etag", "mtime", "LastModified", "created")
_URL = re.compile(r"([a-z][a-z0-9+]+)://\S+")

client = Client()


def is_remote(path: str) -> bool:
    return "://" in path and not path.startswith("file://")


def digest_of(manifest: Manifest) -> str:
    return hashlib.sha256(ascii(sorted(manifest.items())).encode()).hexdigest()


def local_files(root: str) -> Iterator[str]:
    for directory, _, names in os.walk(root, followlinks=True):
        for name in names:
            if os.path.isfile(path := os.path.join(directory, name)):
                yield os.path.relpath(path, root)


class Directory:
    """`counts` tells, by their relative paths, which files are part of it."""

    def __init__(self, path: str, counts: Callable[[str], bool] = lambda _: True) -> None:
        self.path = path.rstrip("/")
        self._counts = counts
        self._files: Any = None
        self._root = os.path.abspath(self.path.removeprefix("file://"))
        if is_remote(path):
            fsspec = importlib.import_module("fsspec")
            self._files, root = fsspec.core.url_to_fs(self.path)
            self._root = root.rstrip("/")

    @property
    def local_path(self) -> str | None:
        return None if self._files else self._root

    def _whole(self, name: str) -> str:
        return f"{self._root}/{name}" if name else self._root

    def versions(self) -> dict[str, str]:
        """Each remote object's version, or "" if the store tells none. Its own name is ""."""
        self._files.invalidate_cache(self._root)
        versions = {}
        for path, info in self._files.find(self._root, detail=True).items():
            name = path[len(self._root) + 1 :]
            if self._counts(name) and not path.endswith("/"):
                marks = [str(info[key]) for key in _VERSION_KEYS if info.get(key)]
                versions[name] = " ".join([str(info["size"]), *marks]) if marks else ""
        return versions

    def manifest(self) -> Manifest:
        """A file is read only if nobody has seen this version of it."""
        if not self._files:
            if os.path.isfile(self._root):
                return {"": client.hash([self._root])[0].digest}
            names = list(filter(self._counts, local_files(self._root)))
            outputs = client.hash(map(self._whole, names))
            return {name: output.digest for name, output in zip(names, outputs, strict=True)}
        versions = self.versions()
        refs = client.get_refs([self._ref(*pair) for pair in versions.items()], space="objects")
        known = {name: ref.digest for name, ref in zip(versions, refs, strict=True) if ref}
        fresh = {name: self._hash(name) for name in versions if not known.get(name)}
        if fresh:
            now = self.versions()
            self._remember(fresh, {n: v for n, v in versions.items() if now.get(n) == v})
        return {name: known.get(name) or fresh[name] for name in versions}

    def _ref(self, name: str, version: str) -> str:
        return "fsspec " + hashlib.sha256(ascii((self.path, name, version)).encode()).hexdigest()

    def _hash(self, name: str) -> str:
        digest, size = hashlib.sha256(), 0
        with self._files.open(self._whole(name), "rb") as file:
            while chunk := file.read(8 << 20):
                digest.update(chunk)
                size += len(chunk)
        return f"{digest.hexdigest()}/{size}"

    def _remember(self, manifest: Manifest, versions: dict[str, str]) -> None:
        refs = [
            Ref(self._ref(name, versions[name]), digest=digest)
            for name, digest in manifest.items()
            if versions.get(name)
        ]
        try:
            client.set_refs(refs, space="objects")
        except Error as error:
            # A reader only loses the short cut.
            if error.code != "permission_denied":
                raise

    def download(self, local: str) -> None:
        versions = self.versions()
        for name in versions:
            os.makedirs(os.path.dirname(os.path.join(local, name)), exist_ok=True)
            self._files.get_file(self._whole(name), os.path.join(local, name))
        self._remember(Directory(local).manifest(), versions)

    def take(self, local: str) -> None:
        """Adds the files of a scratch directory, which is on the same disk if this is local."""
        if not self._files:
            for name in os.listdir(local):
                os.rename(os.path.join(local, name), self._whole(name))
            return
        manifest = Directory(local).manifest()
        for name in manifest:
            self._files.makedirs(os.path.dirname(self._whole(name)), exist_ok=True)
            self._files.put_file(os.path.join(local, name), self._whole(name))
        self._remember(manifest, self.versions())

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            if self._files:
                self._files.rm_file(self._whole(name))
                continue
            os.remove(self._whole(name))
        for directory, _, _ in () if self._files else os.walk(self._root, topdown=False):
            if directory != self._root and not os.listdir(directory):
                os.rmdir(directory)

    def read(self, name: str) -> bytes | None:
        try:
            with (self._files.open if self._files else open)(self._whole(name), "rb") as file:
                return bytes(file.read())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        (self._files or os).makedirs(self._root, exist_ok=True)
        with (self._files.open if self._files else open)(self._whole(name), "wb") as file:
            file.write(content)


def url_fields(texts: Iterable[str]) -> list[tuple[str, str, str]]:
    """Recipe fields for the text that names objects in a store, by their versions.

    Such inputs are often far too large to read just for their digests.
    """
    urls = {text for text in texts if _URL.fullmatch(text) and is_remote(text)}
    urls = {url for url in urls if not url.startswith(("http://", "https://"))}
    known = importlib.import_module("fsspec").available_protocols() if urls else ()
    fields = []
    for url in sorted(urls):
        if url.partition("://")[0] in known:
            # All that a pattern may match lies below its last plain directory.
            directory = Directory(re.sub(r"/[^/]*[*?{\[].*", "", url))
            versions = directory.versions()
            state = versions if all(versions.values()) else directory.manifest()
            fields.append(
                ("objects", hashlib.sha256(url.encode()).hexdigest()[:16], digest_of(state))
            )
    return fields
