"""CSV and TSV. Arrow reads the rows; Python reads only the two ends, and the way to a fault."""

from __future__ import annotations

import csv
import io
import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import clevercsv
import pyarrow as pa
import pyarrow.csv

from conjugate.tables.files import numbers as spelling
from conjugate.tables.files.source import (
    FOOTERS,
    HEAD_ROWS,
    PADDING,
    TOTALS,
    NoHeaderError,
    ReadOptions,
    Remark,
    Source,
    find_header,
)
from conjugate.values.text import counted

_BLOCK_BYTES = 2**20
# Arrow refuses a row that spans more than two blocks, so only here can an open quote hide rows.
_TAIL_BYTES = 2 * _BLOCK_BYTES
# Arrow reads 32 blocks ahead. A row too long for these is read again with the larger ones.
_QUICK_BLOCK_BYTES = _BLOCK_BYTES // 2
_ENCODING_SAMPLE, _DIALECT_SAMPLE = 200_000, 8000
# Unicode, and what Windows saves in its most used languages. Rarer ones win on short files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"),
)


class Delimited(Source):
    def __init__(
        self, path: Path, names: Sequence[str], options: ReadOptions, scratch: Path, remark: Remark
    ) -> None:
        csv.field_size_limit(2**31 - 1)
        self._path = _as_utf8(path, options.encoding, scratch, remark)
        with self._text() as file:
            self._delimiter = options.delimiter or _delimiter_of(
                file.read(_DIALECT_SAMPLE), options.decimal
            )
        self.may_group_with_points = self._delimiter == ";"
        records = list(islice(self._records(), HEAD_ROWS))
        rows = [cells for _, cells in records]
        try:
            place = find_header(rows, names)
        except NoHeaderError as error:
            if max(map(len, rows), default=0) != 1:
                raise
            raise NoHeaderError(f"{error} If it has more columns, give --delimiter.") from None
        self.header = rows[place]
        self.head = [row for row in rows[place + 1 :] if len(row) == len(self.header)]
        self._records_above = place + 1
        with self._text() as file:
            lines = islice(file, records[place + 1][0] - 1 if records[place + 1 :] else None)
            self._start = sum(len(line.encode(errors="surrogateescape")) for line in lines)
        with self._path.open("rb") as raw:
            self._start += 3 * (raw.read(3) == "\ufeff".encode())
        self._size = self._path.stat().st_size
        if self._delimiter != ",":
            remark(f"read {self._delimiter!r} as the delimiter")
        if place:
            remark(f"skipped {counted(records[place][0] - 1, 'line')} above the header")
        last = (self._last_row(remark) or [""])[0].strip(PADDING)
        titles = [last, *(row[0].strip(PADDING) for row in self.head)]
        self._looks_plain = bool(last) and not (
            re.search(FOOTERS, last, re.I) or any(re.search(TOTALS, t, re.I) for t in titles)
        )

    def batches(self, numbers: Sequence[int], labels: Sequence[int]) -> Iterator[pa.RecordBatch]:
        def skip_blank(row: Any) -> str:
            return "skip" if self._is_filler(row.text) else "error"

        try:
            yield from self._read(dict.fromkeys(range(len(self.header)), pa.string()), skip_blank)
        except pa.ArrowInvalid as error:
            self._find_fault()
            raise ValueError(f"cannot read the file as a table: {error!s:.200}") from None

    def quick_batches(
        self, types: dict[int, pa.DataType], decimal: str | None
    ) -> Iterator[pa.RecordBatch] | None:
        if self._size <= _TAIL_BYTES or not self._looks_plain:
            return None
        # While the decimal mark is in doubt, no number with a mark may pass.
        return self._read(types, None, decimal or "\x1f")

    def place_of(self, row: int) -> str:
        lines = (line for line, cells in self._body() if max(len(cells), 1) == len(self.header))
        return f"line {next(islice(lines, row, None))}"

    def _read(
        self, types: dict[int, pa.DataType], on_ragged: Any, decimal: str = "."
    ) -> Iterator[pa.RecordBatch]:
        if self._start == self._size:
            return
        file = pa.OSFile(str(self._path))
        file.seek(self._start)
        yield from pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(len(self.header)))),
                block_size=_BLOCK_BYTES if on_ragged else _QUICK_BLOCK_BYTES,
                use_threads=on_ragged is None,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                newlines_in_values=True,
                ignore_empty_lines=len(self.header) > 1,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={str(place): kind for place, kind in types.items()},
                include_columns=list(map(str, types)),
                null_values=spelling.in_usual_cases(spelling.MISSING),
                true_values=spelling.in_usual_cases([*spelling.YES, "1"]),
                false_values=spelling.in_usual_cases([*spelling.NO, "0"]),
                decimal_point=decimal,
            ),
        )

    def _text(self) -> io.TextIOWrapper:
        return self._path.open(encoding="utf-8-sig", errors="surrogateescape", newline="")

    def _records(self, more: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]]:
        """Each row with the line on which it starts, as if `more` lines followed the file's."""
        with self._text() as file:
            reader, line = csv.reader(chain(file, more), delimiter=self._delimiter), 1
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1

    def _body(self, more: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]]:
        return islice(self._records(more), self._records_above, None)

    def _is_filler(self, line: str) -> bool:
        """Bare delimiters, or the fence that closes a table copied from Markdown."""
        return line.strip(PADDING + self._delimiter) in ("", "```")

    def _last_row(self, remark: Remark) -> list[str]:
        """The cells of the last row that has any. Refuses a quote left open."""
        start = max(self._start, self._size - _TAIL_BYTES)
        with self._path.open("rb") as file:
            file.seek(start)
            tail = file.read()
        lines = tail.splitlines(keepends=True)[start > self._start :]
        if b'"' not in tail:
            # Every line is a row, and only the last is of interest.
            lines = list(islice(filter(bytes.strip, reversed(lines)), 1))
        # One more line is a row of its own, unless a quote swallows it.
        texts = chain((line.decode(errors="replace") for line in lines), ["\n"])
        last, count = list[str](), 0
        for cells in csv.reader(texts, delimiter=self._delimiter):
            last, count = cells or last, count + 1
        if cells:
            self._find_fault()
        if count <= len(lines):
            remark("some quoted values span several lines; if rows are missing, mend the quotes")
        return last

    def _find_fault(self) -> None:
        """Raise for the first row that cannot be split into the header's columns."""
        body = chain(self._body(["\n"]), [(0, [])])
        for (line, cells), (following, _) in pairwise(body):
            text = self._delimiter.join(cells)
            if re.search("[\udc80-\udcff]", text):
                raise ValueError(
                    f"line {line} is not UTF-8: name the file's encoding, as in --encoding cp1252"
                )
            if cells and not following:
                raise ValueError(
                    f"line {line} opens a quote that is never closed, {text[:40]!r}: "
                    "close it or remove it"
                )
            if len(cells) != len(self.header) and not self._is_filler(text):
                fix = (
                    f"put quotes round any value that holds {self._delimiter!r}, "
                    "or give the right --delimiter"
                    if len(cells) > len(self.header)
                    else "complete the line, or delete it if it is not data"
                )
                raise ValueError(
                    f"line {line} has {counted(len(cells), 'cell')}, {text[:80]!r}, but the "
                    f"header has {len(self.header)}: {fix}"
                )


def _delimiter_of(sample: str, decimal: str | None) -> str:
    # Without quotes, a comma cannot be both the decimal mark and the delimiter.
    marks = ";\t|" if decimal == "," and not {*sample} & {*'";\t|'} else ",;\t|"
    dialect = clevercsv.Sniffer().sniff(sample.replace("\0", "") or "\n", delimiters=list(marks))
    return str(dialect.delimiter) if dialect and dialect.delimiter else marks[0]


def _as_utf8(path: Path, encoding: str | None, scratch: Path, remark: Remark) -> Path:
    """The file itself, or a copy of it in UTF-8."""
    if encoding is None:
        with path.open("rb") as raw:
            sample = raw.read(_ENCODING_SAMPLE)
        # For plain ASCII, chardet would load its models only to guess the language.
        if sample.isascii() and 0 not in sample:
            return path
        import chardet

        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        if encoding.lower() in ("ascii", "utf-8", "utf-8-sig"):
            return path
        remark(f"read the text as {encoding}; if labels look wrong, give --encoding")
    copy = scratch / "utf-8"
    try:
        with (
            path.open(encoding=encoding, newline="") as text,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            shutil.copyfileobj(text, target)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"cannot read the file as {encoding} ({error}): name its encoding with --encoding"
        ) from None
    return copy
