"""The Debian package, which leaves the shared libraries to apt."""

import shutil
from pathlib import Path

from scripts.package import contents
from scripts.package.contents import PROGRAMS, output, put
from scripts.project import BUILD, ROOT


def make(directory: Path, scratch: Path) -> None:
    root = scratch / "root"
    programs = [root / "usr/bin" / name for name in PROGRAMS]
    for program in programs:
        contents.put_program(BUILD / "bin" / program.name, program)
    unit = root / "lib/systemd/system/hasrund.service"
    put(ROOT / "deploy" / unit.name, unit)
    unit.write_text(unit.read_text().replace("/usr/local/bin/", "/usr/bin/"))
    contents.put_manual(root / "usr/share/doc/hasrun")
    contents.put_notices(root / "usr/share/doc/hasrun/licenses")

    control = root / "DEBIAN/control"
    shutil.copytree(ROOT / "packaging/debian", control.parent)
    for path in (control.parent, *control.parent.glob("p*")):
        path.chmod(0o755)
    control.write_text(
        control.read_text().format(
            version=contents.version(),
            architecture=output("dpkg", "--print-architecture").strip(),
            installed_kib=output("du", "-sk", root).split()[0],
            libraries=_dependencies(programs, scratch),
        )
    )
    output("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, directory)


def _dependencies(programs: list[Path], scratch: Path) -> str:
    # dpkg-shlibdeps runs only in what looks like a source package.
    (scratch / "debian").mkdir()
    (scratch / "debian/control").touch()
    found = output("dpkg-shlibdeps", "--warnings=0", "-O", *programs, cwd=scratch)
    return found.strip().removeprefix("shlibs:Depends=")
