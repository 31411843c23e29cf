"""What a piece of code does and which names it needs, whatever its place and layout."""

import bisect
import dis
import hashlib
import re
import weakref
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
# These come and go with the lines that the source is broken into.
_PADDING = {"NOP", "EXTENDED_ARG"}
# One that is only assigned counts too, so that the change is noticed.
_USES_GLOBAL = {
    "LOAD_GLOBAL",
    "LOAD_NAME",
    "LOAD_FROM_DICT_OR_GLOBALS",
    "STORE_GLOBAL",
    "DELETE_GLOBAL",
}
# Of the flags, those for *args, **kwargs, generators and coroutines.
_KIND_FLAGS = 0x2AC


@dataclass
class Summary:
    digest: str = ""
    # Each global with the attributes that are taken of it at once: ("np", "linalg", "norm").
    chains: list[tuple[str, ...]] = field(default_factory=list)
    # Each import statement's level, module and imported names.
    imports: list[tuple[int, str, tuple[str, ...]]] = field(default_factory=list)
    # These are not in the digest, since one may be a path in the workspace.
    strings: list[str] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)


_summaries: dict[int, Summary] = {}


def summarize(code: CodeType) -> Summary:
    if (summary := _summaries.get(id(code))) is None:
        summary = Summary()
        summary.digest = hashlib.sha256(ascii(_describe(code, summary)).encode()).hexdigest()
        summary.chains = list(dict.fromkeys(summary.chains))
        _summaries[id(code)] = summary
        weakref.finalize(code, _summaries.pop, id(code)).atexit = False
    return summary


def _describe(code: CodeType, summary: Summary) -> list[Any]:
    """Constants stand where they are used, so a docstring is left out."""
    bytecode = dis.Bytecode(code)
    steps = [step for step in bytecode if step.opname not in _PADDING]
    offsets = [step.offset for step in steps]
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    parts: list[Any] = [counts, code.co_flags & _KIND_FLAGS, code.co_varnames, code.co_freevars]
    for index, step in enumerate(steps):
        following = steps[index + 1] if index + 1 < len(steps) else step
        if following.opname == "STORE_NAME" and following.argval in ("__firstlineno__", "__doc__"):
            continue
        if step.opcode in dis.hasconst:
            parts.append((step.opname, _constant(code.co_consts[step.arg or 0], summary)))
        elif step.opcode in _JUMPS:
            parts.append((step.opname, bisect.bisect_left(offsets, step.argval)))
        else:
            parts.append((step.opname, step.arg))
        if step.opname in _USES_GLOBAL:
            summary.chains.append(_chain(steps, index))
        elif step.opname == "IMPORT_NAME":
            level, names = (earlier.argval for earlier in steps[index - 2 : index])
            summary.imports.append((level, step.argval, names or ()))
    for entry in getattr(bytecode, "exception_entries", ()):
        places = [bisect.bisect_left(offsets, at) for at in (entry.start, entry.end, entry.target)]
        parts.append((places, entry.depth, entry.lasti))
    summary.attributes.update(code.co_names)
    return [*parts, code.co_names, code.co_cellvars]


def _chain(steps: list[dis.Instruction], index: int) -> tuple[str, ...]:
    end = index + 1
    while end < len(steps) and steps[end].opname in ("LOAD_ATTR", "LOAD_METHOD"):
        end += 1
    return tuple(step.argval for step in steps[index:end])


def _constant(value: Any, summary: Summary) -> Any:
    if isinstance(value, CodeType):
        return _describe(value, summary)
    if isinstance(value, str):
        summary.strings.append(value)
        # pandas looks up "@limit" in the caller's globals.
        summary.chains += [(name,) for name in re.findall(r"@([^\W\d]\w*)", value)]
        return "str"
    if isinstance(value, tuple):
        return tuple(_constant(item, summary) for item in value)
    if isinstance(value, frozenset):
        return ["set", *(_constant(item, summary) for item in sorted(value, key=ascii))]
    return ["int", hex(value)] if type(value) is int else value
