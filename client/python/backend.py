"""Builds the wheel, for `pip install client/python` and `pip wheel client/python`.

It holds the package, both programs, and the shared libraries that the daemon needs beyond glibc.
An installer puts those in PREFIX/lib/hasrun, where the daemon looks first.
"""

import base64
import hashlib
import os
import platform
import re
import subprocess
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PROGRAMS = ("hasrun", "hasrund")
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv)\.so\..*")

METADATA = """\
Metadata-Version: 2.1
Name: hasrun
Version: {version}
Summary: A shared cache for data, ML and science pipelines
Requires-Python: >=3.10
Provides-Extra: marin
Requires-Dist: fsspec; extra == "marin"
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: hasrun\nRoot-Is-Purelib: false\nTag: {tag}\n"


def _output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def _programs() -> list[Path]:
    """Builds them, unless HASRUN_PROGRAMS names a directory that has them."""
    directory = os.environ.get("HASRUN_PROGRAMS")
    if not directory:
        subprocess.run([ROOT / "dev", "build", *(f"bin/{name}" for name in PROGRAMS)], check=True)
    return [Path(directory or ROOT / "build/bin", name) for name in PROGRAMS]


def _libraries(programs: list[Path]) -> dict[str, Path]:
    found = re.findall(r"(\S+) => (/\S+)", _output("ldd", *programs))
    return {name: Path(path).resolve() for name, path in found if not GLIBC.fullmatch(name)}


def _licences(libraries: list[Path]) -> dict[str, Path]:
    # Debian knows some files by their place under /lib.
    names = [f"*/{library.parent.name}/{library.name}" for library in libraries]
    packages = re.findall(r"^([^:\s]+):", _output("dpkg-query", "--search", *names), re.MULTILINE)
    return {package: Path("/usr/share/doc", package, "copyright") for package in packages}


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    programs = _programs()
    libraries = _libraries(programs)
    version = _output(programs[0], "--version").split()[1]
    symbols = _output("objdump", "--private-headers", *programs, *libraries.values())
    glibc = max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols)))
    tag = f"py3-none-manylinux_2_{glibc}_{platform.machine()}"
    data, info = f"hasrun-{version}.data", f"hasrun-{version}.dist-info"

    sources = [*HERE.glob("hasrun/**/*.py"), HERE / "hasrun/py.typed"]
    paths = {str(path.relative_to(HERE)): path for path in sorted(sources)}
    paths |= {f"{data}/scripts/{path.name}": path for path in programs}
    paths |= {f"{data}/data/lib/hasrun/{name}": path for name, path in libraries.items()}
    for package, path in _licences(list(libraries.values())).items():
        paths |= {f"{info}/licenses/{package}": path} if path.exists() else {}
    files = {name: path.read_bytes() for name, path in paths.items()}
    files[f"{info}/METADATA"] = METADATA.format(version=version).encode()
    files[f"{info}/WHEEL"] = WHEEL.format(tag=tag).encode()
    record = [f"{name},sha256={_digest(body)},{len(body)}\n" for name, body in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    wheel = f"hasrun-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        for name, body in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name.startswith(data) else 0o100644) << 16
            archive.writestr(member, body, zipfile.ZIP_DEFLATED, compresslevel=1)
    return wheel


def _digest(body: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(body).digest()).rstrip(b"=").decode()
