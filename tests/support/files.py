"""Compares directories, and makes content."""

import os
import random
import stat
from pathlib import Path


def snapshot(directory: Path) -> dict[str, tuple[str, bytes]]:
    """What hasrun promises to keep of everything below `directory`, less .hasrun."""
    found = {}
    for parent, directories, files in os.walk(directory):
        directories[:] = [name for name in directories if name != ".hasrun"]
        for path in (Path(parent, name) for name in directories + files):
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                node = ("symlink", os.fsencode(os.readlink(path)))
            elif stat.S_ISREG(mode):
                node = ("executable" if mode & stat.S_IXUSR else "file", path.read_bytes())
            else:
                node = ("directory" if stat.S_ISDIR(mode) else "special", b"")
            found[str(path.relative_to(directory))] = node
    return found


def displaced(workspace: Path) -> list[bytes]:
    """The contents of the files that hasrun has set aside, sorted."""
    nodes = snapshot(workspace / ".hasrun/displaced").items()
    return sorted(
        content
        for name, (kind, content) in nodes
        if kind != "directory" and not name.endswith(".gitignore")
    )


def csv_text(chance: random.Random, size: int) -> bytes:
    """Text that zstd shrinks to about a quarter. It repeats only after 4 MiB."""
    rows = (
        b"2024-03-%02d,north-station,thermometer,%.2f,passed\n"
        % (chance.randrange(1, 29), chance.uniform(0, 1e5))
        for _ in range(min(size, 4 << 20) // 48 + 1)
    )
    block = b"".join(rows)
    return (block * (size // len(block) + 1))[:size]
