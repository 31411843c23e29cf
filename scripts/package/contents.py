"""What the packages share: the programs, the manual, and others' licence notices."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from scripts.project import BUILD, ROOT, run_or_exit

PROGRAMS = ("hasrun", "hasrund", "hasrun-s3")
LAUNCHER = BUILD / "packaging/launcher"

_NOTICES_PREFACE = """\
This package holds code of the following, as Debian builds them. Each has its notice in
a file of its name here, and common-licenses/ has the texts that those refer to. Their
sources are Debian's source packages of these names and versions.

"""


def output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.check_output(command, text=True, cwd=cwd)


def build() -> None:
    if not shutil.which("dpkg-query"):
        raise SystemExit(
            "Packages are made on Debian, and the tarball and the wheel then run anywhere. "
            "To build on this machine, see 'From source' in docs/install.md."
        )
    run_or_exit(ROOT / "dev", "build", "launcher", *PROGRAMS)


def version() -> str:
    return output(BUILD / "bin/hasrun", "--version").split()[1]


def put(source: Path, target: Path, mode: int = 0o644) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(mode)


def put_program(source: Path, target: Path) -> None:
    put(source, target, 0o755)
    run_or_exit("strip", target)


def put_manual(directory: Path) -> None:
    """With the files that it links to for operators."""
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*"), *ROOT.glob("deploy/**/*")]
    for path in pages:
        # deploy/.env is where Compose looks for passwords.
        if path.is_file() and not path.name.startswith("."):
            put(path, directory / path.relative_to(ROOT), 0o755 if path.suffix == ".sh" else 0o644)


def put_notices(directory: Path, bundled: Iterable[Path] = ()) -> None:
    """For all that was compiled or linked into the programs, and for the `bundled` files."""
    fields = "${source:Package} ${source:Version} ${Package}\n"
    owners = _owners({*_compiled_in(), *bundled})
    sources = {}
    for line in output("dpkg-query", "--show", "--showformat", fields, *owners).splitlines():
        source, source_version, package = line.split()
        sources[source] = source_version
        notice = Path("/usr/share/doc", package, "copyright")
        put(notice, directory / source)
        text = notice.read_text(errors="replace")
        for name in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", text):
            if Path("/usr/share", name).exists():
                put(Path("/usr/share", name), directory / name)
    listing = "".join(f"{name} {sources[name]}\n" for name in sorted(sources))
    (directory / "README").write_text(_NOTICES_PREFACE + listing)


def _compiled_in() -> set[Path]:
    """The system's headers and archives that the build of the programs read."""
    commands = output("ninja", "-C", BUILD, "-t", "commands", *PROGRAMS)
    objects = re.findall(r" -o (\S+\.o) ", commands)
    dependencies = output("ninja", "-C", BUILD, "-t", "deps", *objects)
    headers = {BUILD / name for name in re.findall(r"(?m)^ +(.+)$", dependencies)}
    (link,) = [line for line in commands.splitlines() if " -o bin/hasrun " in line]
    archives = {
        Path(output("c++", f"-print-file-name=lib{name}.a").strip())
        for name in re.findall(r" -l(\S+)", link)
    }
    files = {path.resolve() for path in headers | archives if path.exists()}
    return {path for path in files if not path.is_relative_to(ROOT)}


def _owners(files: set[Path]) -> list[str]:
    """The Debian packages of these files."""
    # dpkg knows some of /usr/lib as /lib, so one name of each pair goes unfound.
    names = {str(file): file for file in files}
    names |= {name.removeprefix("/usr"): file for name, file in names.items()}
    search = ["dpkg-query", "--search", *names]
    listing = subprocess.run(search, capture_output=True, text=True, check=False).stdout
    found = re.findall(r"(?m)^([^\s,]+)(?:, \S+)*: (/.*)$", listing)
    if strays := files - {names[name] for _, name in found}:
        raise SystemExit(f"{min(strays)} is of no Debian package, so its licence is unknown")
    return sorted({package for package, _ in found})
