"""Marin's caching tools on the shared cache. docs/marin.md is the manual."""

from hasrun.marin._artifacts import FingerprintMismatchError, artifact, load_artifact
from hasrun.marin._canonical import (
    canonical_json,
    fingerprint_hash,
    register_fingerprint,
    set_strict,
)
from hasrun.marin._disk_cache import disk_cache
from hasrun.marin._graph import cached

__all__ = [
    "FingerprintMismatchError",
    "artifact",
    "cached",
    "canonical_json",
    "disk_cache",
    "fingerprint_hash",
    "load_artifact",
    "register_fingerprint",
    "set_strict",
]
