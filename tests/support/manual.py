"""The manual's pages, and the commands that they show."""

import re
from pathlib import Path

from scripts.project import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_COMMAND = re.compile(r"(\$ )?([A-Z_]+=\S+ +)*hasrund? .*")


def commands(page: Path) -> list[str]:
    """The lines of its code blocks that run hasrun or hasrund, less a prompt."""
    text = re.sub(r"\\\n +", "", page.read_text())
    # Every other part is inside a fence, and starts with the name of its language.
    parts = re.split(r"(?m)^```", text)
    lines = []
    for number, part in enumerate(parts):
        if number % 2 == 0:
            lines += re.findall(r"(?m)^    (\S.*)", part)
        elif part.startswith("sh\n"):
            lines += part.splitlines()
    return [line.removeprefix("$ ") for line in lines if _COMMAND.fullmatch(line)]
