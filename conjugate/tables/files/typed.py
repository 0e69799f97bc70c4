"""Files whose cells have types: spreadsheets and Parquet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal
from math import isfinite
from pathlib import Path
from typing import Any

import pyarrow as pa

from conjugate.tables.files.source import (
    HEAD_ROWS,
    NoHeaderError,
    Remark,
    Source,
    cell_text,
    find_header,
    is_blank,
)
from conjugate.tables.keys import is_text, value_type
from conjugate.values.text import counted


class Sheet(Source):
    """The one sheet of a workbook that has the columns."""

    def __init__(self, path: Path, names: Sequence[str], sheet: str | None, remark: Remark) -> None:
        sheets = _sheets(path, sheet)
        found, failures = {}, []
        for name, rows in sheets.items():
            head = [list(map(cell_text, row)) for row in rows[:HEAD_ROWS]]
            try:
                found[name] = (find_header(head, names), head)
            except NoHeaderError as error:
                failures.append(f"in sheet {name!r}, {error}")
        if not found:
            raise ValueError(" And ".join(failures[:5]) or "the workbook has no sheet")
        if len(found) > 1:
            raise ValueError(f"the sheets {list(found)} all have these columns: choose by --sheet")
        ((self._name, (place, head)),) = found.items()
        self.header, self._first_row = head[place], place + 2
        self._rows = sheets[self._name][place + 1 :]
        self.head = [list(map(_number_text, row)) for row in self._rows[:HEAD_ROWS]]
        if others := [name for name, rows in sheets.items() if rows and name != self._name]:
            remark(f"read the sheet {self._name!r}, and not {others}, which lack the columns")
        if not all(map(is_blank, head[:place])):
            remark(f"skipped {counted(place, 'row')} above the header")

    def batches(self, numbers: Sequence[int], labels: Sequence[int]) -> Iterator[pa.RecordBatch]:
        columns = {
            str(place): pa.array(map(_number_text if place in numbers else cell_text, cells))
            for place, cells in enumerate(zip(*self._rows, strict=True))
        }
        if columns:
            yield pa.record_batch(columns)

    def place_of(self, row: int) -> str:
        return f"row {self._first_row + row} of sheet {self._name!r}"


def _sheets(path: Path, only: str | None) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        # From an open file, the kind of workbook is told by its content and not by its name.
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            if only is not None and only not in book.sheet_names:
                raise ValueError(f"there is no sheet {only!r}: the sheets are {book.sheet_names}")
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in (book.sheet_names if only is None else [only])
            }
    except CalamineError as error:
        raise ValueError(f"cannot read the file as a spreadsheet: {error}") from None


def _number_text(value: Any) -> str:
    """A fraction is spelt without a mark, as 125e-2, so that no decimal mark can misread it."""
    if not (isinstance(value, float) and isfinite(value) and value % 1):
        return cell_text(value)
    sign, digits, exponent = Decimal(repr(value)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


class Parquet(Source):
    has_layout = False

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        import pyarrow.parquet

        self._path = path
        try:
            with pyarrow.parquet.ParquetFile(path) as file:
                self.header = file.schema_arrow.names
                find_header([self.header], names)
                first = next(file.iter_batches(HEAD_ROWS), None)
        except pa.ArrowException as error:
            raise ValueError(f"cannot read the file as Parquet: {error}") from None
        columns = [_spelt(column) for column in (first.columns if first else [])]
        self.head = [list(row) for row in zip(*columns, strict=True)]

    def batches(self, numbers: Sequence[int], labels: Sequence[int]) -> Iterator[pa.RecordBatch]:
        import pyarrow.parquet

        places = [*numbers, *labels]
        with pyarrow.parquet.ParquetFile(self._path, pre_buffer=False, buffer_size=2**20) as file:
            for field in map(file.schema_arrow.field, places):
                if pa.types.is_nested(field.type):
                    raise ValueError(f"column {field.name!r} holds {field.type}: flatten it")
            for batch in file.iter_batches(columns=[self.header[place] for place in places]):
                yield pa.record_batch({str(place): batch[self.header[place]] for place in places})

    def place_of(self, row: int) -> str:
        return f"row {row + 1}"


def _spelt(column: pa.Array) -> list[str]:
    """The cells of a column of text. Other columns say nothing of how numbers are spelt."""
    spelt = is_text(value_type(column))
    return list(map(cell_text, column.to_pylist())) if spelt else [""] * len(column)
