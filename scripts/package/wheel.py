"""The wheel: the Python package, and the portable programs for the environment's prefix."""

import base64
import hashlib
import platform
import zipfile
from pathlib import Path

from scripts.package import contents, portable
from scripts.project import ROOT

_METADATA = """\
Metadata-Version: 2.1
Name: hasrun
Version: {version}
Summary: A shared cache for data, ML and science pipelines
Requires-Python: >=3.10
Provides-Extra: marin
Requires-Dist: fsspec; extra == "marin"
"""
_WHEEL = "Wheel-Version: 1.0\nGenerator: hasrun\nRoot-Is-Purelib: false\nTag: {tag}\n"


def make(directory: Path, scratch: Path) -> str:
    """Returns the file's name."""
    version = contents.version()
    # It uses nothing of the machine's glibc. This is the oldest that is tested.
    tag = f"py3-none-manylinux_2_17_{platform.machine()}"
    data, info = scratch / f"hasrun-{version}.data", scratch / f"hasrun-{version}.dist-info"

    python = ROOT / "client/python"
    for source in (*python.glob("hasrun/**/*.py"), python / "hasrun/py.typed"):
        contents.put(source, scratch / source.relative_to(python))
    contents.put_notices(info / "licenses", portable.put_programs(data / "data"))
    (data / "data/bin").rename(data / "scripts")
    (info / "METADATA").write_text(_METADATA.format(version=version))
    (info / "WHEEL").write_text(_WHEEL.format(tag=tag))

    files = [path.relative_to(scratch) for path in sorted(scratch.rglob("*")) if path.is_file()]
    record = [f"{file},{_hash_and_size(scratch / file)}\n" for file in files]
    name = f"hasrun-{version}-{tag}.whl"
    with zipfile.ZipFile(directory / name, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for file in files:
            archive.write(scratch / file, file)
        archive.writestr(f"{info.name}/RECORD", "".join([*record, f"{info.name}/RECORD,,\n"]))
    return name


def _hash_and_size(path: Path) -> str:
    body = path.read_bytes()
    digest = base64.urlsafe_b64encode(hashlib.sha256(body).digest()).rstrip(b"=").decode()
    return f"sha256={digest},{len(body)}"
