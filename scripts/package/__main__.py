"""./dev package: makes each package, and a list of their digests."""

import argparse
import os
import platform
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from scripts.package import contents, deb, portable, wheel
from scripts.package.contents import output
from scripts.project import BUILD, ROOT

PACKAGES = BUILD / "packages"


def make_tarball(directory: Path, scratch: Path) -> None:
    prefix = scratch / f"hasrun-{contents.version()}-linux-{platform.machine()}"
    contents.put_notices(prefix / "share/doc/hasrun/licenses", portable.put_programs(prefix))
    contents.put_manual(prefix / "share/doc/hasrun")
    options = ["--owner=root:0", "--group=root:0", "--sort=name", "--use-compress-program=gzip -3"]
    output("tar", *options, "-cf", directory / f"{prefix.name}.tar.gz", prefix.name, cwd=scratch)


def make_r_package(directory: Path, _scratch: Path) -> None:
    output("R", "CMD", "build", ROOT / "client/r", cwd=directory)


def main() -> None:
    argparse.ArgumentParser(prog="./dev package", description=__doc__).parse_args()
    contents.build()
    # Whoever makes them, they are for everyone to read.
    os.umask(0o022)
    shutil.rmtree(PACKAGES, ignore_errors=True)
    PACKAGES.mkdir()
    makers: list[Callable[[Path, Path], object]] = [
        deb.make,
        make_tarball,
        wheel.make,
        make_r_package,
    ]
    for make in makers:
        with tempfile.TemporaryDirectory() as scratch:
            make(PACKAGES, Path(scratch))
    packages = sorted(PACKAGES.iterdir())
    digests = output("sha256sum", *(path.name for path in packages), cwd=PACKAGES)
    (PACKAGES / "SHA256SUMS").write_text(digests)
    print(*packages, sep="\n")


if __name__ == "__main__":
    main()
