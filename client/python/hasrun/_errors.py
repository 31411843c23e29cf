"""What can go wrong."""

import os
import sys
import warnings


class Error(Exception):
    """The cache refused a request, or couldn't be reached. `code` is the agent's."""

    def __init__(self, message: str, code: str = "unavailable") -> None:
        super().__init__(message)
        self.code = code


class FingerprintError(TypeError):
    """A value that a function depends on can't be told from others of its type."""


class CacheWarning(UserWarning):
    """A function ran as it should, but the cache did less than was asked."""


def warn(message: str) -> None:
    """Blames the nearest caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + "/"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CacheWarning, stacklevel=level)
