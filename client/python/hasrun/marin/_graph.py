"""Puts a graph of Marin's steps on the cache."""

import dataclasses
import importlib
import json
from collections.abc import Iterable
from typing import Any

from hasrun import _step
from hasrun._errors import Error, warn
from hasrun._options import Options
from hasrun.marin._artifacts import pin_config
from hasrun.marin._cached_step import MARKER, UNSTORED, CachedStep
from hasrun.marin._storage import Directory

# Marin's runner skips a step that has succeeded in its place, unless the step has a version like
# this one. We must be asked every time, or an edit would go unnoticed.
_ALWAYS_ASK = {"fingerprint": "hasrun", "version": "hasrun-dev"}


def cached(steps: Any, **options: Any) -> list[Any]:
    """StepSpecs for StepRunner().run that go through the cache, as do all that they depend on.

    `steps` is a StepSpec, an ArtifactStep, or several. Options are those of hasrun.cache, with
    network=True and runs=True by default.
    """
    graph = _Graph(Options(**{"network": True, "runs": True, **options}))
    return [graph.wrap(step) for step in (steps if isinstance(steps, Iterable) else [steps])]


class _Graph:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._remote = importlib.import_module("marin.execution.remote").RemoteCallable
        self._wrapped: dict[str, Any] = {}

    def wrap(self, step: Any) -> Any:
        return self._wrap(step.lower(), step) if hasattr(step, "lower") else self._wrap(step)

    def _wrap(self, spec: Any, handle: Any = None) -> Any:
        if spec.output_path in self._wrapped:
            return self._wrapped[spec.output_path]
        is_remote = isinstance(spec.fn, self._remote)
        function = spec.fn.fn if is_remote else spec.fn
        # Lowering leaves the ArtifactStep as the default of its function's second parameter.
        defaults = getattr(function, "__defaults__", None) or ()
        handle = handle or next((d for d in defaults if hasattr(d, "build_config")), None)
        handles = handle.deps if handle else [None] * len(spec.deps)
        deps = [self._wrap(*pair) for pair in zip(spec.deps, handles, strict=True)]
        # Its place and its name's hash would change with its dependencies' attributes.
        changes: dict[str, Any] = {"deps": deps, "override_output_path": spec.output_path}
        if handle:
            self._pin(handle, spec)
        if function and self._is_ours(spec, handle):
            variables = spec.fn.env_vars if is_remote else {}
            wrapper = CachedStep(spec, handle, function, variables, self._options)
            changes |= {
                "fn": dataclasses.replace(spec.fn, fn=wrapper) if is_remote else wrapper,
                "hash_attrs": spec.hash_attrs | _ALWAYS_ASK,
                "writes_record": True,
            }
        self._wrapped[spec.output_path] = dataclasses.replace(spec, **changes)
        return self._wrapped[spec.output_path]

    @staticmethod
    def _pin(handle: Any, spec: Any) -> None:
        try:
            pin_config(
                f"{handle.name}@{handle.version}", spec.fingerprint_payload or json.dumps(None)
            )
        except Error as error:
            if error.code != "permission_denied":
                _step.note_failure(error)

    @staticmethod
    def _is_ours(spec: Any, handle: Any) -> bool:
        """Data that is adopted, pinned or was built without hasrun is left as it is."""
        if handle and (handle.adopt_source is not None or handle.override_path is not None):
            return False
        runner = importlib.import_module("marin.execution.step_runner")
        place = spec.output_path
        if runner.step_is_built(spec) and Directory(place).read(MARKER) in (None, UNSTORED):
            warn(f"{place} was built without hasrun's cache, so Marin will serve it as it is")
            return False
        return True
