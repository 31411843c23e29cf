"""What a function's author declares."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hasrun._agent import Json

Path = str | os.PathLike[str]
# A function gets the call's arguments by name.
Paths = Path | Sequence[Path] | Callable[..., Iterable[Path]]

_LISTS = ("ignore", "inputs", "writes", "runs", "env", "ignore_env", "ignore_paths")


@dataclass
class Options:
    """`hasrun.cache` describes these."""

    ignore: Sequence[str] = ()
    inputs: Paths = ()
    writes: Paths = ()
    runs: Sequence[str] | bool = False
    network: bool = False
    env: Sequence[str] = ()
    ignore_env: Sequence[str] = ()
    ignore_paths: Sequence[str] = ()
    label: str = ""

    def __post_init__(self) -> None:
        for name in _LISTS:
            if isinstance(value := getattr(self, name), str | os.PathLike):
                setattr(self, name, (value,))
        if isinstance(self.writes, bool):
            raise TypeError('writes= takes the paths that are written, such as ["{name}.csv"]')

    def request(self, name: str) -> Json:
        """The keys of the agent's `step` that all calls share."""
        request = {
            "observed": True,
            "summary": name[:200],
            "label": self.label,
            # The C library reads the time zone unseen.
            "variables": ["TZ", *self.env],
            "programs": () if isinstance(self.runs, bool) else list(map(os.fspath, self.runs)),
            "allow_network": self.network,
            "ignore": list(map(os.fspath, self.ignore_paths)),
            "ignore_env": list(self.ignore_env),
        }
        return {key: value for key, value in request.items() if value}

    def promises(self) -> str:
        """Those that the agent doesn't know of. A result serves only callers who make the same."""
        runs = ["runs any program"] if self.runs is True else []
        return ", ".join(runs + [f"ignores {name}" for name in sorted(self.ignore)])

    def files(self, arguments: Mapping[str, Any]) -> Json:
        if not self.inputs and not self.writes:
            return {}
        named = {"inputs": _fill(self.inputs, arguments), "outputs": _fill(self.writes, arguments)}
        return {key: paths for key, paths in named.items() if paths}


def _fill(paths: Any, arguments: Mapping[str, Any]) -> list[str]:
    if callable(paths):
        given = paths(**{name: value for name, value in arguments.items() if name.isidentifier()})
        return [os.fspath(p) for p in ([given] if isinstance(given, str | os.PathLike) else given)]
    try:
        return [p.format_map(arguments) if isinstance(p, str) else os.fspath(p) for p in paths]
    except KeyError as error:
        raise TypeError(f"a declared path names {error}, which isn't an argument") from None
