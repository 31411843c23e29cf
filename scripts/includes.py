"""Checks that includes point one way, and that libraries stay in their layers."""

import re
from collections.abc import Iterable
from functools import cache

from scripts.project import ROOT

# The project's headers that each directory may include, besides common/ and its
# own. The longest matching directory decides. Tests may include anything.
MAY_INCLUDE = {
    "common/": (),
    "proto/": (),
    "client/": ("proto/",),
    "server/": ("proto/",),
    "server/admin/": ("proto/", "server/blobs/", "server/cache/", "server/index/"),
    "server/auth/": ("proto/", "server/index/", "server/log/"),
    "server/blobs/": ("proto/", "server/log/", "server/metrics/"),
    "server/cache/": ("proto/", "server/blobs/", "server/index/", "server/log/", "server/metrics/"),
    "server/index/": ("proto/", "server/log/", "server/metrics/"),
    "server/log/": (),
    "server/metrics/": (),
    "server/rpc/": (
        "proto/",
        "server/admin/",
        "server/auth/",
        "server/cache/",
        "server/log/",
        "server/metrics/",
    ),
}

# A library's headers, and the only places that may include them.
CONFINED = {
    "RocksDB": (re.compile(r"rocksdb/"), re.compile(r"server/index/")),
    "libpq": (re.compile(r"libpq"), re.compile(r"server/index/postgres/")),
    "libcurl": (
        re.compile(r"curl/|common/s3/"),
        re.compile(r"common/s3/|client/s3/|server/blobs/"),
    ),
    "gRPC": (
        re.compile(r"grpc(pp|\+\+)?/|.*\.grpc\.pb\.h|proto/grpc_"),
        re.compile(r"server/rpc/|server/[^/]+$|client/src/transport|client/cli/admin|proto/"),
    ),
}

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
_SEARCH_PATH = ("", "common/include/", "client/include/")


@cache
def included_by(file: str) -> list[str]:
    """What `file` includes: the project's headers by their path, others as written."""
    names = _INCLUDE.findall((ROOT / file).read_text())
    return [
        next((top + name for top in _SEARCH_PATH if (ROOT / top / name).is_file()), name)
        for name in names
    ]


@cache
def closure(file: str) -> frozenset[str]:
    """`file` and all of the project's headers that it reaches."""
    seen, pending = {file}, [file]
    while pending:
        for header in included_by(pending.pop()):
            if header not in seen and (ROOT / header).is_file():
                seen.add(header)
                pending.append(header)
    return frozenset(seen)


def objection(file: str, header: str) -> str | None:
    """Why `file` may not include `header`, if it may not."""
    if file.startswith("tests/"):
        return None
    if "/include/hasrun/" in file:
        private = (ROOT / header).is_file() and "/include/hasrun/" not in header
        if private or re.search(r"^grpc|^google/protobuf/|\.pb\.h$", header):
            return "a public header includes neither private headers, gRPC nor Protocol Buffers"
    for library, (headers, places) in CONFINED.items():
        if headers.match(header) and not places.match(file):
            return f"{library} stays out of this layer"
    layer = max((layer for layer in MAY_INCLUDE if file.startswith(layer)), key=len, default=None)
    if layer and (ROOT / header).is_file():
        allowed = (layer, "common/", *MAY_INCLUDE[layer])
        if not header.startswith(allowed):
            return f"{layer} may include only {', '.join(dict.fromkeys(allowed))}"
    return None


def check(files: Iterable[str]) -> bool:
    problems = [
        f"{file}: includes {header}, but {why}"
        for file in files
        for header in included_by(file)
        if (why := objection(file, header))
    ]
    for problem in problems:
        print(problem)
    return not problems
