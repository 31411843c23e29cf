"""Fingerprints of NumPy and pandas values, which are used only if they are loaded."""

import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# A large buffer is hashed in pieces of this size, side by side.
_PIECE_BYTES = 4 << 20
_MOST_THREADS = 8


def _sha256(piece: memoryview) -> bytes:
    return hashlib.sha256(piece).digest()


def digest_of_buffer(buffer: memoryview) -> bytes:
    """The digests of its pieces, joined. Copies nothing."""
    pieces = [buffer[at : at + _PIECE_BYTES] for at in range(0, len(buffer), _PIECE_BYTES)]
    if len(pieces) <= 2:
        return b"".join(map(_sha256, pieces))
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_THREADS)) as pool:
        return b"".join(pool.map(_sha256, pieces))


def parts_of(value: object) -> object:
    """Plainer values that stand for an array, frame, series or index; else None."""
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and type(value) in (numpy.ndarray, numpy.memmap):
        return _array(numpy, value)
    return _labelled(pandas, value) if pandas else None


def _array(numpy: Any, array: Any) -> object:
    by_columns = array.flags.f_contiguous and not array.flags.c_contiguous
    shape = (array.dtype, array.shape, by_columns)
    # Text may name files, and the bytes of the others are addresses.
    if array.dtype.hasobject or array.dtype.kind in "UT":
        return (shape, array.tolist())
    if array.nbytes == 0:
        return shape
    rows = numpy.asarray(array.T if by_columns else array)
    if rows.flags.c_contiguous:
        return (shape, digest_of_buffer(memoryview(rows.reshape(-1).view("u1"))))
    # The same digest as for a copy, without making one.
    digests, waiting = b"", bytearray()
    flags = ["external_loop", "buffered"]
    for run in numpy.nditer(rows, flags, order="C", buffersize=1 << 16):
        waiting += run.tobytes()
        whole = len(waiting) - len(waiting) % _PIECE_BYTES
        digests += digest_of_buffer(memoryview(waiting[:whole]))
        del waiting[:whole]
    return (shape, digests + digest_of_buffer(memoryview(waiting)))


def _labelled(pandas: Any, value: Any) -> object:
    """By column, since pickling would show how the frame happened to be put together."""
    if type(value) is pandas.DataFrame:
        columns = [_column(pandas, column) for _, column in value.items()]
        return (value.columns, value.index, columns, value.attrs)
    if type(value) is pandas.Series:
        return (value.name, value.index, _column(pandas, value), value.attrs)
    if isinstance(value, pandas.RangeIndex):
        return (value.name, value.start, value.stop, value.step)
    if isinstance(value, pandas.MultiIndex):
        return (list(value.names), list(value.levels), [codes.view() for codes in value.codes])
    if isinstance(value, pandas.Index):
        return (value.name, getattr(value, "freq", None), _column(pandas, value))
    return None


def _column(pandas: Any, column: Any) -> object:
    dtype, values = column.dtype, column.array
    if not isinstance(dtype, pandas.api.extensions.ExtensionDtype):
        return column.to_numpy()
    if isinstance(dtype, pandas.CategoricalDtype):
        return (values.categories, values.ordered, values.codes)
    if isinstance(dtype, pandas.DatetimeTZDtype | pandas.PeriodDtype):
        return (repr(dtype).encode(), values.asi8)
    missing = values.isna()
    return (repr(dtype).encode(), missing, values[~missing].tolist())
