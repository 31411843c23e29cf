"""One step of a Marin graph: restored into its output path, or run there and stored."""

import contextlib
import dataclasses
import importlib
import json
import mmap
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from hasrun import _hooks, _step
from hasrun._agent import Agent, Json
from hasrun._cache import new_key, request_for
from hasrun._codecs import Codec, Saved
from hasrun._errors import Error, warn
from hasrun._key import Key
from hasrun._options import Options
from hasrun.marin._storage import Directory, digest_of, is_remote, local_files, url_fields

# Holds the digest of the files that we left there. Marin's own files start the same way.
MARKER = ".executor_hasrun"
# It holds this for a result that only Marin has.
UNSTORED = b"unstored"
_RECORD = ".artifact.json"
_OUTPUT = "output"

Roots = list[tuple[str, str]]


def _is_data(name: str) -> bool:
    return name != _RECORD and not name.startswith(".executor_")


def _marin(module: str) -> Any:
    return importlib.import_module(f"marin.execution.{module}")


def _prefix() -> str:
    return str(_marin("step_spec").marin_prefix()).rstrip("/")


def _relocated(value: Any, roots: Roots) -> Any:
    """Parsed JSON, with the first root that each string starts with swapped for its pair."""
    if isinstance(value, dict):
        return {_relocated(key, roots): _relocated(item, roots) for key, item in value.items()}
    if isinstance(value, list):
        return [_relocated(item, roots) for item in value]
    if isinstance(value, str):
        for old, new in roots:
            if (value + "/").startswith(old + "/"):
                return new + value[len(old) :]
    return value


def _content_of(path: str) -> str:
    """Of an upstream step: its files and the value that it returned, but not who made them."""
    directory = Directory(path, _is_data)
    result = json.loads(directory.read(_RECORD) or "{}").get("result")
    value = json.dumps(_relocated(result, [(path, "<output>"), (_prefix(), "<prefix>")]))
    return digest_of(directory.manifest() | {_RECORD: value})


@dataclasses.dataclass
class CachedStep:
    """Takes the place of a StepSpec's `fn`. It is pickled into the job of a remote step."""

    spec: Any
    handle: Any  # The ArtifactStep that `spec` was lowered from, if any.
    function: Callable[[str], Any]
    variables: dict[str, str]
    options: Options

    def __call__(self, output_path: str) -> None:
        with _hooks.unobserved():
            output = Directory(output_path, _is_data)
            try:
                step, result = self._look(output)
            except Error as error:
                _step.note_failure(error)
                step, result = None, _step.MISS
        if result is not _step.MISS:
            return
        with step.observed() if step else contextlib.nullcontext():
            # From here on, what stands there is neither Marin's to serve nor ours to delete.
            with _hooks.unobserved():
                output.write(MARKER, b"running")
            result = self.function(output_path)
            if not self.spec.writes_record:
                with _hooks.unobserved():
                    self._write_record(output_path, result)
        with _hooks.unobserved():
            if step:
                step.store(None)
            if not step or not step.entry:
                output.write(MARKER, UNSTORED)

    def _write_record(self, output_path: str, result: object) -> None:
        spec, artifact = self.spec, _marin("artifact")
        identity = artifact.StepRecordIdentity(
            spec.name, spec.dep_names, spec.dep_paths, spec.hash_attrs, spec.fingerprint_payload
        )
        artifact.write_step_record(identity, output_path=output_path, result=result)

    def _look(self, output: Directory) -> tuple[_step.Step | None, Any]:
        if not (agent := _step.usable_agent()):
            return None, _step.MISS
        present = output.manifest()
        if present and output.read(MARKER) != digest_of(present).encode():
            # They may be checkpoints to resume from, and then the result depends on them.
            warn(f"{output.path} holds files that hasrun didn't put there, so it isn't cached")
            return None, _step.MISS
        key, upstream = self._key(agent, output.path)
        codec = _OutputCodec(self, output, present, key.roots)
        for located in (False, True):
            if located:
                key.fields.append(("location", "output", f"{output.path} under {_prefix()}"))
            request = request_for(key, self.options.request(self.spec.name))
            request |= self.options.files({})
            codec.located = located
            step = _step.Step(agent, request, key, codec, None)
            if (result := step.look()) is not _ELSEWHERE:
                break
        step.may_start_programs = bool(self.options.runs)
        step.cares = lambda report: codec.cares(report, upstream)
        step.fields_now = lambda: [*self._key(agent, output.path)[0].fields, key.fields[-1]]
        if result is _step.MISS:
            output.remove(present)
        return step, result

    def _key(self, agent: Agent, output_path: str) -> tuple[Key, list[str]]:
        """Other steps appear in it by number and content, wherever they are."""
        upstream = [path.rstrip("/") for path in self.spec.dep_paths]
        places = [(path, f"<input {n}>") for n, path in enumerate(upstream)]
        places = sorted([(output_path, "<output>"), *places], key=lambda place: -len(place[0]))
        key = new_key(agent, self.spec.name, self.options, [*places, (_prefix(), "<prefix>")])

        def number(path: str) -> object:
            if path != output_path and path not in upstream:
                upstream.append(path)
            return upstream.index(path) if path in upstream else None

        key.substitutes = {
            _marin("step_spec").StepSpec: lambda s: (
                s.name.encode(),
                s.hash_attrs,
                number(s.output_path),
            ),
            _marin("lazy").ArtifactStep: lambda step: (step.name.encode(), number(step.path())),
            _marin("remote").RemoteCallable: lambda remote: (remote.fn, remote.env_vars),
        }
        key.add("variables", "", self.variables)
        if handle := self.handle:
            key.add("callable", "run", handle.run)
            key.add("callable", "build_config", handle.build_config)
            key.add("type", "", handle.artifact_type)
            names = [(f"{d.name}@{d.version}", f"<input {n}>") for n, d in enumerate(handle.deps)]
            config = _relocated(json.loads(self.spec.fingerprint_payload), names)
            key.add("config", "", json.dumps(config).encode())
        else:
            key.add("callable", "fn", self.function)
            for name, value in self.spec.hash_attrs.items():
                key.add("parameter", name, value)
        # An adopted step's data lies elsewhere than its record.
        sources = {n: dep.path() for n, dep in enumerate(handle.deps)} if handle else {}
        for n, path in enumerate(upstream):
            key.fields.append(("upstream", str(n), _content_of(sources.get(n, path))))
        covered = tuple(path + "/" for path in (output_path, *upstream))
        for texts in (key.strings, key.paths):
            texts[:] = [
                text
                for text in texts
                if not (text + "/").startswith(covered) and text.rstrip("/") != _prefix()
            ]
        key.fields += url_fields(key.strings)
        return key, [*upstream, *sources.values()]


# What loading gives for a result that holds only in the place where it was made.
_ELSEWHERE = object()


class _OutputCodec(Codec):
    """The value is the step's record without its paths, and the one output is its data."""

    needs_entry = True

    def __init__(self, step: CachedStep, output: Directory, present: dict[str, str], roots: Any):
        self.located = False
        self._step = step
        self._output = output
        self._present = present
        self._roots: Roots = [root for root in roots if root[1] != "."]
        self._prefix = _prefix()
        self._is_bound = False
        self._files = ""

    def cares(self, report: Json, upstream: list[str]) -> bool:
        """The key covers the step's own directory and those of its inputs."""
        if "path" not in report:
            return not report.get("name", "").startswith("MARIN_")
        path = os.path.abspath(report["path"]) + "/"
        covered = [
            Directory(p).local_path for p in (self._output.path, *upstream) if not is_remote(p)
        ]
        for directory in covered:
            leads_there = f"{directory}/".startswith(path) and report["did"] != "list"
            if path.startswith(f"{directory}/") or leads_there:
                return False
        if not is_remote(self._prefix):
            self._is_bound |= path.startswith(f"{Directory(self._prefix).local_path}/")
        return True

    @contextlib.contextmanager
    def save(self, result: Any) -> Iterator[Saved]:
        with tempfile.TemporaryDirectory(prefix="hasrun-") as scratch:
            local = os.path.realpath(self._output.local_path or scratch)
            if not self._output.local_path:
                self._output.download(local)
            record = json.loads(self._output.read(_RECORD) or "null")
            bound = self._is_bound or self._names_a_place(local)
            self._files = digest_of(self._output.manifest())
            value = {
                "record": _relocated(record, self._roots),
                "files": self._files,
                "bound_to": [self._output.path, self._prefix] if bound else None,
            }
            own = [os.path.join(local, name) for name in os.listdir(local) if not _is_data(name)]
            yield Saved(None, [json.dumps(value).encode()], {_OUTPUT: local}, own)

    def stored(self, entry: Json, agent: Agent) -> None:
        self._output.write(MARKER, self._files.encode())

    def _names_a_place(self, local: str) -> bool:
        places = [os.fsencode(path) for path, _ in self._roots]
        for name in filter(_is_data, local_files(local)):
            with open(os.path.join(local, name), "rb") as file:
                if os.fstat(file.fileno()).st_size == 0:
                    continue
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    if any(content.find(place) >= 0 for place in places):
                        return True
        return False

    def load(self, value: memoryview, entry: Json, agent: Agent) -> Any:
        stored, output = json.loads(bytes(value)), self._output
        if stored["bound_to"] not in (None, [output.path, self._prefix]) and not self.located:
            return _ELSEWHERE
        if digest_of(self._present) != stored["files"]:
            output.write(MARKER, digest_of(self._present).encode())
            with tempfile.TemporaryDirectory(prefix=MARKER, dir=output.local_path) as scratch:
                item = {"output": entry["outputs"][0], "path": f"{scratch}/copy"}
                agent.ask("restore", {"items": [item]})
                output.remove(self._present)
                self._present.clear()
                output.take(f"{scratch}/copy")
        if record := _relocated(stored["record"], [(new, old) for old, new in self._roots]):
            output.write(_RECORD, json.dumps(record | self._identity(), indent=2).encode())
        output.write(MARKER, stored["files"].encode())
        return None

    def _identity(self) -> Json:
        """What may differ between two steps that share a result."""
        spec, handle = self._step.spec, self._step.handle
        if not handle:
            return {"deps": spec.dep_names}
        identity = {name: spec.hash_attrs[name] for name in ("version", "fingerprint", "deps")}
        return identity | {"fingerprint_payload": spec.fingerprint_payload}
