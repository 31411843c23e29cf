"""Compares directories."""

import os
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
