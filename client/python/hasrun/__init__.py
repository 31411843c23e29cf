"""A shared cache for the results of functions. docs/python.md is the manual."""

from hasrun._cache import CachedFunction, Explanation, cache
from hasrun._client import Client, Entry, Output, Ref
from hasrun._codecs import Serializer
from hasrun._errors import CacheWarning, Error, FingerprintError
from hasrun._memory import Memory
from hasrun._values import register

__all__ = [
    "CacheWarning",
    "CachedFunction",
    "Client",
    "Entry",
    "Error",
    "Explanation",
    "FingerprintError",
    "Memory",
    "Output",
    "Ref",
    "Serializer",
    "cache",
    "register",
]
