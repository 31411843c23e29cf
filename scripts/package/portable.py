"""The programs with every library that they load. packaging/launcher.cc has the layout."""

import re
from pathlib import Path

from scripts.package.contents import LAUNCHER, PROGRAMS, output, put, put_program
from scripts.project import BUILD

# The programs load only some of these. A site's name service modules and preloaded libraries
# ask for the others, and the machine's own copies would work only with its own glibc.
_GLIBC = (
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libnss_compat.so.2",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libutil.so.1",
)


def put_programs(prefix: Path) -> list[Path]:
    """Fills bin/, lib/ and libexec/, and returns the files of this system that went in."""
    listing = output("ldd", *(BUILD / "bin" / name for name in PROGRAMS))
    if missing := re.search(r"(\S+) => not found", listing):
        raise SystemExit(f"the programs need {missing[1]}, which isn't installed")
    libraries = {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    libraries |= {name: libraries["libc.so.6"].with_name(name) for name in _GLIBC}
    loader = Path(re.findall(r"(?m)^\t(/\S+)", listing)[0])

    for name, path in libraries.items():
        put(path, prefix / "lib/hasrun" / ("glibc" if name in _GLIBC else "") / name, 0o755)
    for name in PROGRAMS:
        put_program(BUILD / "bin" / name, prefix / "libexec" / name)
        put_program(LAUNCHER, prefix / "bin" / name)
        put(loader, prefix / "bin" / f".{name}", 0o755)
    return [path.resolve() for path in (loader, *libraries.values())]
