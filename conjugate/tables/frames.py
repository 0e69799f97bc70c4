"""The frames of pandas, Polars and Arrow, read as Arrow tables and written back."""

from __future__ import annotations

from datetime import datetime
from difflib import get_close_matches
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from conjugate.tables.cells import Table
from conjugate.tables.keys import Column, is_text

LIBRARIES = ("pandas", "polars", "pyarrow")


def as_frame(value: Any) -> Any:
    """A narwhals frame, eager or lazy, or None if the value is no frame."""
    if isinstance(value, pa.RecordBatch):
        value = pa.Table.from_batches([value])
    frame = nw.from_native(value, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def library_of(frame: Any) -> str:
    """The library whose frames a user of this one expects back."""
    name = str(frame.implementation.value)
    return name if name in LIBRARIES else "pandas"


def require_columns(present: list[Any], names: list[str]) -> None:
    for name in sorted(set(names) - set(present), key=names.index):
        close = get_close_matches(name, [str(column) for column in present], n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"it has {present!r:.300}"
        raise ValueError(f"the table has no column {name!r}: {hint}")


def to_table(frame: Any, names: list[str]) -> Table:
    """Some columns of an eager frame, without a copy where the frame's layout is Arrow's."""
    require_columns(frame.columns, names)
    return pa.table([_column(name, frame.get_column(name)) for name in names], names=names)


def _column(name: str, series: Any) -> Column:
    native, library = series.to_native(), series.implementation
    if library.is_pandas() and isinstance(native.dtype, np.dtype) and native.dtype.kind in "iuf":
        # Converting the series would search it for NaN, which is done later, on every core.
        native = np.ascontiguousarray(native.to_numpy(), native.dtype.newbyteorder("="))
        return pa.chunked_array([native])
    # Polars would copy its text to an older layout, unless it is asked for a stream.
    streams = library.is_pyarrow() or (library.is_polars() and series.dtype == nw.String)
    try:
        column = pa.chunked_array(native if streams else series.to_arrow())
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise TypeError(f"column {name!r} must hold values of one plain type: {error}") from None
    if library.is_pandas() and native.dtype == object and not is_text(column.type):
        _require_one_kind(name, native.dropna().to_numpy())
    return column


def _require_one_kind(name: str, objects: Any) -> None:
    """Arrow forces objects into one type: it would read 7 as a date, and True as 1.0."""
    kinds = {
        next((base for base in (bool, Number, datetime) if issubclass(kind, base)), kind).__name__
        for kind in set(map(type, objects))
    }
    if kinds == {"datetime"} and len({time.tzinfo is None for time in objects}) > 1:
        raise TypeError(f"column {name!r} must not mix times with a zone and times without")
    if len(kinds) > 1:
        raise TypeError(f"column {name!r} must hold values of one type, but has {sorted(kinds)}")


def from_table(table: Table, library: str) -> Any:
    if library not in LIBRARIES:
        raise ValueError(f"library is {library!r:.60}, but must be one of {LIBRARIES}")
    backend: Any = library
    return nw.from_arrow(table, backend=backend).to_native()
