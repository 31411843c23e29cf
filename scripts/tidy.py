"""Runs clang-tidy at a price that CI can pay.

Nearly all of its time goes to library headers, which it parses and matches anew
for each source. So the sources of a target are checked as one unit, and a source
that was clean is not checked again until it or one of its headers changes.
"""

import hashlib
import json
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from scripts.includes import closure
from scripts.project import BUILD, JOBS, ROOT, build, build_products

CLEAN = BUILD / "tidy"  # An empty file for each clean source, named by its key.
UNIT_SOURCES = 24


@dataclass(frozen=True)
class Source:
    file: str
    target: str
    flags: tuple[str, ...]

    def stamp(self) -> Path:
        key = hashlib.sha256(repr((_setup(), self.file, self.flags)).encode())
        for file in sorted(closure(self.file)):
            key.update(_digest(ROOT / file))
        return CLEAN / key.hexdigest()


@cache
def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


@cache
def _setup() -> list[bytes]:
    """What every source's result depends on."""
    files = [ROOT / ".clang-tidy", Path(__file__), *sorted(ROOT.glob("proto/**/*.proto"))]
    return [subprocess.check_output(["clang-tidy", "--version"]), *map(_digest, files)]


def _compiled_sources() -> dict[str, Source]:
    sources = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if path.is_relative_to(ROOT) and not path.is_relative_to(BUILD.resolve()):
            _compiler, *flags, _o, output, _c, _source = shlex.split(entry["command"])
            file = str(path.relative_to(ROOT))
            sources[file] = Source(file, output.partition(".dir/")[0], tuple(flags))
    return sources


def _covering(files: Sequence[str], sources: dict[str, Source]) -> list[Source]:
    """The sources among `files`, and one for each header that those don't reach."""
    chosen = [sources[file] for file in files if file in sources]
    for file in files:
        if not any(file in closure(source.file) for source in chosen):
            users = [source for source in sources.values() if file in closure(source.file)]
            if users:
                chosen.append(min(users, key=lambda source: len(closure(source.file))))
            else:
                print(f"{file}: the build doesn't compile this, so clang-tidy can't check it")
    return chosen


def _run(unit: Sequence[Source]) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as file:
        file.writelines(f'#include "{ROOT / source.file}"  // NOLINT\n' for source in unit)
        file.flush()
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", file.name]
        command += ["--", *unit[0].flags, "-Wthread-safety", "-ferror-limit=0"]
        return subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)


def _check_unit(unit: Sequence[Source]) -> bool:
    result = _run(unit)
    broken = re.findall(r"^(.+?):\d+:\d+: error: .*\[clang-diagnostic-error", result.stdout, re.M)
    if broken and len(unit) > 1:
        # Two sources use one private name. The later ones make a unit of their own.
        apart = [source for source in unit[1:] if str(ROOT / source.file) in broken]
        apart = apart or list(unit[len(unit) // 2 :])
        rest = [source for source in unit if source not in apart]
        return _check_unit(rest) & _check_unit(apart)
    if result.returncode != 0:
        print(result.stdout.replace(f"{ROOT}/", "") or result.stderr, end="", flush=True)
        print(f"clang-tidy ended with status {result.returncode} on {unit[0].target}", flush=True)
    named = {file for source in unit for file in closure(source.file) if file in result.stdout}
    for source in unit:
        if result.returncode == 0 or (named and not broken and not named & closure(source.file)):
            source.stamp().touch()
    return result.returncode == 0


def check(files: Sequence[str]) -> bool:
    generated = [p for p in build_products() if re.fullmatch(r"generated/.*\.h", p)]
    build(["--quiet", *generated])
    CLEAN.mkdir(exist_ok=True)
    groups: dict[tuple[str, ...], list[Source]] = defaultdict(list)
    for source in _covering(files, _compiled_sources()):
        if not source.stamp().exists():
            groups[source.target, *source.flags].append(source)
    units = [
        group[start : start + UNIT_SOURCES]
        for group in groups.values()
        for start in range(0, len(group), UNIT_SOURCES)
    ]
    with ThreadPoolExecutor(JOBS) as pool:
        return all(list(pool.map(_check_unit, sorted(units, key=len, reverse=True))))
