"""Tells the project's modules, whose code is keyed, from libraries, whose versions are."""

import functools
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

STANDARD = os.path.dirname(os.__file__) + "/"
_OWN = os.path.dirname(__file__) + "/"
_SITE = re.compile(r".*/(?:site|dist)-packages/")
_INFO = re.compile(r"(.+?)(?:-.*)?\.(?:dist|egg)-info")


class Library(NamedTuple):
    """An installed module. Its `site` is empty if it is part of Python or of hasrun."""

    site: str = ""
    top: str = ""


@functools.cache
def library_at(path: str) -> Library | None:
    """None for a file of the project's. That includes whatever is installed as editable."""
    if path.startswith(_OWN):
        return Library()
    if site := _SITE.match(path):
        return Library(site[0], re.split(r"[/.]", path[site.end() :])[0])
    return Library() if path.startswith((STANDARD, "<frozen ")) else None


def library_of(namespace: Mapping[str, Any]) -> Library | None:
    """Of the module with these globals."""
    name = namespace.get("__name__")
    if name in ("__main__", "__mp_main__"):
        return None
    path = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    if isinstance(path, str):
        return library_at(path)
    top = str(name).partition(".")[0]
    if top in sys.stdlib_module_names:
        return Library()
    # A part of a compiled module has no file of its own.
    return library_named(top) if top != name else None


def library_named(name: object) -> Library | None:
    """Imports nothing. A module that can't be found is None."""
    if not isinstance(name, str):
        # Some of Cython's own types have a descriptor as their module.
        return None if name is None else Library()
    if module := sys.modules.get(name):
        return library_of(vars(module))
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names:
        return Library()
    if top != name:
        return library_named(top)
    spec = importlib.util.find_spec(top) if top else None
    path = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return library_at(path) if path else None


def is_installed(path: str) -> bool:
    return path.startswith((STANDARD, _OWN)) or bool(_SITE.match(path + "/"))


@functools.cache
def versions(library: Library) -> tuple[tuple[str, str], ...]:
    """The distributions that provide a library, each with a digest of all that it requires."""
    if not library.site:
        return ()
    found = [(_name_of(info), _describe(info)) for info in providers(library)]
    loaded = getattr(sys.modules.get(library.top), "__dict__", {}).get("__version__")
    if isinstance(loaded, str) and found and not any(loaded in text for _, text in found):
        # A notebook goes on with the old code after an upgrade.
        found.append((f"{library.top} as loaded", loaded))
    return tuple(found) or ((library.top, _digest_of_sources(library)),)


def providers(library: Library) -> list[str]:
    """The metadata directories of the distributions that have files in a library."""
    infos = _infos(library.site)
    if named := infos.get(_normal(library.top)):
        return [named]
    owns = re.compile(rf"^{re.escape(library.top)}([/.]|$)", re.MULTILINE).search
    return sorted(
        info
        for info in infos.values()
        if owns(_read(info, "top_level.txt") or _read(info, "RECORD"))
    )


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _name_of(info: str) -> str:
    return _normal(_INFO.sub(r"\1", os.path.basename(info)))


@functools.cache
def _infos(site: str) -> dict[str, str]:
    names = sorted(os.listdir(site)) if os.path.isdir(site) else []
    return {_name_of(name): os.path.join(site, name) for name in names if _INFO.fullmatch(name)}


def _read(info: str, name: str) -> str:
    try:
        with open(os.path.join(info, name), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


@functools.cache
def _metadata(info: str) -> tuple[str, list[str]]:
    """A distribution's version, and the names that it requires without extras."""
    text = _read(info, "METADATA") or _read(info, "PKG-INFO")
    headers = re.findall(r"^([\w-]+): *(.*)", text.partition("\n\n")[0], re.MULTILINE)
    version = dict(headers).get("Version", os.path.basename(info))
    if _read(info, "direct_url.json") and "conda" not in _read(info, "INSTALLER"):
        # Installed from a checkout, whose code changes while its version stays.
        files = re.findall(r"^[^.].*\.(?:py|so),sha256=.*", _read(info, "RECORD"), re.MULTILINE)
        version += "+" + hashlib.sha256("".join(sorted(files)).encode()).hexdigest()[:32]
    lines = [value for name, value in headers if name == "Requires-Dist"]
    lines += _read(info, "requires.txt").partition("\n[")[0].split()
    names = [re.split(r"[^\w.-]", line)[0] for line in lines if not re.search(r"extra *==", line)]
    return version, [_normal(name) for name in names]


def _describe(info: str) -> str:
    sites = [os.path.dirname(info), *(path for path in sys.path if _SITE.match(path + "/"))]
    required: dict[str, str] = {}
    waiting = [info]
    while waiting:
        for name in _metadata(waiting.pop())[1]:
            found = next((_infos(site)[name] for site in sites if name in _infos(site)), None)
            if found and name not in required:
                required[name] = _metadata(found)[0]
                waiting.append(found)
    digest = hashlib.sha256(repr(sorted(required.items())).encode()).hexdigest()[:32]
    return _metadata(info)[0] + (f" with {digest}" if required else "")


def _sources(library: Library) -> Iterator[str]:
    for name in os.listdir(library.site):
        if name.startswith(library.top + "."):
            yield library.site + name
    for directory, _, names in os.walk(library.site + library.top):
        yield from (os.path.join(directory, name) for name in names)


def _digest_of_sources(library: Library) -> str:
    """For a module that was copied into place, and so has no version."""
    digest = hashlib.sha256()
    for path in sorted(_sources(library)):
        if path.endswith((".py", ".so")):
            with open(path, "rb") as file:
                digest.update(hashlib.sha256(file.read()).digest())
    return digest.hexdigest()
