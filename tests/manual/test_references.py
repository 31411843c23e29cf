"""What the manual names is there."""

import re
import shlex
import subprocess
from functools import cache

import pytest

from scripts.project import BIN, ROOT
from tests.support.manual import PAGES, commands

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@cache
def help_of(program, *subcommands):
    return subprocess.check_output([BIN / program, *subcommands, "--help"], text=True)


@each_page
def test_links_and_paths_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    sources = "client|cmake|common|deploy|packaging|proto|scripts|server|tests"
    for path in re.findall(rf"`((?:{sources})/[a-z0-9_./-]*)`", prose(page)):
        assert (ROOT / path).exists()


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()] == []


@each_page
def test_commands_have_the_options_that_they_are_shown_with(page):
    for command in commands(page) + re.findall(r"`(hasrund? [^`]*)`", prose(page)):
        words = shlex.split(re.split(r" -- | \\?\| ", command)[0], comments=True)
        program, *arguments = [word for word in words if not re.match(r"[A-Z_]+=", word)]
        path, helps = [program], [help_of(program)]
        for word in arguments:
            if word in re.findall(r"(?m)^  ([a-z]+)  ", helps[-1]):
                path.append(word)
                helps.append(help_of(*path))
        offered = re.findall(r"--?[a-z][\w-]*", "".join(helps))
        options = re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(arguments))
        assert set(options) <= set(offered), command
