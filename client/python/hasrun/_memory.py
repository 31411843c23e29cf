"""A stand-in for joblib.Memory."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hasrun import _errors
from hasrun._cache import Cached
from hasrun._codecs import Codec
from hasrun._options import Options


@dataclass
class Shelved:
    """What `call_and_shelve` returns."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def get(self) -> Any:
        return self.function(*self.args, **self.kwargs)


class Memory:
    """Takes joblib.Memory's arguments, and uses the team's cache with the keys of hasrun.cache.

    `location=None` turns caching off, as in joblib. Any other location, and joblib's other
    settings, have no effect. Other options go to hasrun.cache.
    """

    def __init__(
        self,
        location: object = "hasrun",
        backend: object = None,
        mmap_mode: object = None,
        compress: object = None,
        verbose: object = None,
        backend_options: object = None,
        **options: Any,
    ) -> None:
        self.location = location
        self._options = options

    def __repr__(self) -> str:
        return f"hasrun.Memory({self.location!r})"

    def cache(
        self,
        func: Callable[..., Any] | None = None,
        ignore: Sequence[str] | None = None,
        verbose: object = None,
        mmap_mode: object = None,
    ) -> Any:
        if func is None:
            return functools.partial(self.cache, ignore=ignore)
        if self.location is None:
            return func
        cached = Cached(func, Options(**self._options, ignore=ignore or ()), Codec())
        # scikit-learn hands over a clone to be fitted, and goes on with the one that is returned.
        cached.may_change_arguments = str(func.__module__).startswith(("sklearn.", "imblearn."))
        wrapper = cached.as_function()

        def call_and_shelve(*args: Any, **kwargs: Any) -> Shelved:
            if not cached.has(*args, **kwargs):
                wrapper(*args, **kwargs)
            return Shelved(wrapper, args, kwargs)

        wrapper.func = func
        wrapper.check_call_in_cache = cached.has
        wrapper.call = lambda *args, **kwargs: (wrapper.refresh(*args, **kwargs), {})
        wrapper.call_and_shelve = call_and_shelve
        wrapper.clear = self.clear
        return wrapper

    def eval(self, func: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self.cache(func)(*args, **kwargs)

    def clear(self, warn: bool = True) -> None:
        """Removes nothing, since the cache is shared."""
        if warn:
            _errors.warn(
                "clear() leaves the shared cache alone; use refresh() or 'hasrun admin evict'"
            )

    def reduce_size(self, *_: object, **__: object) -> None:
        """Does nothing: the daemon keeps the cache within its size."""
