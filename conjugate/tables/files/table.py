"""A file as a stream of Arrow tables that hold the data, and nothing but the data."""

from __future__ import annotations

import re
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from functools import partial, reduce
from math import isclose
from operator import and_, or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugate.tables.cells import Table
from conjugate.tables.faults import DUMMIES, MissingError, RowError
from conjugate.tables.files.columns import Texts
from conjugate.tables.files.numbers import MISSING, NO, YES, Style, may_be_thousands
from conjugate.tables.files.source import (
    FOOTERS,
    PADDING,
    ReadOptions,
    Remark,
    Source,
    column_of,
)
from conjugate.tables.files.streams import read_ahead, regrouped
from conjugate.tables.keys import is_number, is_text
from conjugate.values import Array
from conjugate.values.text import counted

# Each chunk pays for all its keys, so chunks are as long as memory comfortably allows.
_CELLS_IN_A_CHUNK = 1_500_000
# As they are read, cells take twice the room of their codes and numbers.
_CELLS_IN_A_READ = _CELLS_IN_A_CHUNK // 2


class _NeedsAllColumnsError(Exception):
    """A row may not be data, and only the columns that were not read can tell."""


class FileTable:
    """One pass over a source. `numbers` says of each such column whether it must be 0 or 1."""

    def __init__(
        self,
        source: Source,
        numbers: Mapping[str, bool],
        labels: Mapping[str, pa.DataType],
        options: ReadOptions,
        remark: Remark,
        predictors: Collection[object] = (),
    ) -> None:
        self._source, self._labels, self._options, self._remark = source, labels, options, remark
        self._places = {name: column_of(source.header, name) for name in [*numbers, *labels]}
        if len(set(self._places.values())) < len(numbers) + len(labels):
            raise ValueError("one column is named twice, in two spellings or as both key and data")
        head = {n: [row[self._places[n]].strip(PADDING) for row in source.head] for n in numbers}
        self._yes_no = {name: numbers[name] or _is_yes_no(head[name]) for name in numbers}
        self._factors = {n for n in numbers if n in predictors and _is_words(head[n])}
        self._style = (
            Style(options.decimal, grouped=True)
            if options.decimal
            else Style.learnt(
                (cell for row in zip(*head.values(), strict=True) for cell in row),
                presume_point=not (
                    source.may_group_with_points or any(map(may_be_thousands, head.values()))
                ),
            )
        )
        if self._style.decimal == "," and not options.decimal:
            remark("read ',' as the decimal mark")
        self._rows_read, self._last_row, self._tidied = 0, 0, set[str]()
        self._skipped: dict[str, list[Array]] = {}
        #: By place, the last chunk's texts of each column of text labels.
        self._known: dict[str, Texts | None] = {
            str(self._places[name]): None for name, kind in labels.items() if is_text(kind)
        }

    def chunks(self) -> Generator[Table]:
        """Tables whose lengths depend on the data alone, so that no bit depends on the format."""
        yield from regrouped(self._tables(), _rows_of(_CELLS_IN_A_CHUNK, len(self._places)))
        for what, rows in self._skipped.items():
            count, first = counted(sum(map(len, rows)), what), self._source.place_of(rows[0][0])
            self._remark(f"skipped {count}, from {first}")
        for name in sorted(self._tidied):
            self._remark(f"in column {name!r}, trimmed spaces round labels or composed accents")

    def explained(self, fault: RowError) -> ValueError:
        """A fault in the chunks, in terms of the file."""
        parts = [rows for kind in self._skipped.values() for rows in kind]
        skipped = np.sort(np.concatenate([np.zeros(0, int), *parts]))
        row = fault.row + int(
            np.searchsorted(skipped - np.arange(len(skipped)), fault.row, "right")
        )
        if not isinstance(fault, MissingError):
            return self._fault(fault.at(row))
        count = counted(fault.counts[fault.column], "missing value")
        return ValueError(
            f"{self._source.place_of(row)}, column {fault.column!r}: the value is missing "
            f"({count} in the rows read). Fill in the cells, merged too, or give --drop-missing"
        )

    def _fault(self, fault: RowError) -> ValueError:
        where = f"{self._source.place_of(fault.row)}, column {fault.column!r}"
        return ValueError(f"{where}: the value {fault.found}, but {fault.rule}")

    def _tables(self) -> Iterator[Table]:
        source, places = self._source, self._places
        types = {places[n]: pa.bool_() if f else pa.float64() for n, f in self._yes_no.items()}
        labels = [places[name] for name in self._labels]
        quick = source.quick_batches(
            types | dict.fromkeys(labels, pa.string()), self._style.decimal
        )
        if quick is not None:
            try:
                for cells in read_ahead(regrouped(quick, _rows_of(_CELLS_IN_A_READ, len(places)))):
                    yield self._data(cells, whole_rows=False)
                return
            except (pa.ArrowInvalid, _NeedsAllColumnsError):
                pass  # The rest is read as text.
        done, sums, last = self._rows_read, np.zeros(len(types)), None
        batches = source.batches(list(types), labels)
        for cells in read_ahead(regrouped(batches, _rows_of(_CELLS_IN_A_READ, len(source.header)))):
            cells, done = cells.slice(min(done, len(cells))), max(done - len(cells), 0)
            if len(cells) and len(table := self._data(cells, whole_rows=True)):
                sums += [pc.sum(table[name], min_count=0).as_py() for name in self._yes_no]
                last = (table, cells)
                yield table
        if last and self._options.totals != "keep":
            self._refuse_bare_totals(*last, sums)

    def _data(self, cells: Table, *, whole_rows: bool) -> Table:
        """The wanted columns of the rows that are data."""
        numeric = {str(self._places[name]) for name in self._yes_no}
        texts = {
            place: Texts.of(cells[place], self._known.get(place))
            for place in cells.column_names
            if not (place in numeric and is_number(cells[place].type))
        }
        self._known = {place: texts[place] for place in self._known}
        skipped = self._not_data(cells, texts) if self._source.has_layout else {}
        if skipped and not whole_rows:
            raise _NeedsAllColumnsError
        if "totals row" in skipped and self._options.totals is None:
            raise self._totals_fault(self._rows_read + int(skipped["totals row"].argmax()))
        kept = np.flatnonzero(~reduce(or_, skipped.values())) if skipped else None
        for what, rows in skipped.items():
            self._skipped.setdefault(what, []).append(self._rows_read + np.flatnonzero(rows))
        columns = {}
        for name, place in self._places.items():
            if (own := texts.get(str(place))) is None:
                column = cells[str(place)].cast(pa.float64(), safe=False)
                columns[name] = column if kept is None else column.take(kept)
                continue
            try:
                columns[name] = self._converted(name, own if kept is None else own.kept(kept))
            except RowError as fault:
                row = fault.row if kept is None else int(kept[fault.row])
                if name in self._factors:
                    fault.rule = f"must be a number: {DUMMIES}"
                raise self._fault(fault.at(self._rows_read + row)) from None
        self._last_row = self._rows_read + (
            len(cells) - 1 if kept is None else int(kept.max(initial=0))
        )
        self._rows_read += len(cells)
        return pa.table(columns)

    def _converted(self, name: str, texts: Texts) -> pa.Array:
        if name not in self._labels:
            read = partial(self._style.read, name, yes_no=self._yes_no[name])
            return texts.converted(read).take(texts.codes)
        if texts.tidied:
            self._tidied.add(name)
        return texts.labels(name, self._labels[name])

    def _not_data(self, cells: Table, texts: dict[str, Texts]) -> dict[str, Array]:
        """The rows that are empty, repeat the header or hold totals, by what they are called."""
        header, empty, repeated = self._source.header, [], []
        for place in cells.column_names:
            if place in texts:
                name = header[int(place)].strip(PADDING)
                empty.append(texts[place].holding(""))
                repeated.append(texts[place].holding(name))
            else:
                empty.append(
                    np.asarray(cells[place].is_null()) if cells[place].null_count else False
                )
                repeated.append(np.False_)
        found = {"repeated header": reduce(and_, repeated), "empty row": reduce(and_, empty)}
        if self._options.totals != "keep":
            titled = {"0", *(str(self._places[name]) for name in self._labels)} & texts.keys()
            totals = reduce(or_, [texts[p].where(texts[p].totals) for p in titled], np.False_)
            found["totals row"] = totals & ~found["repeated header"]
        return {what: rows for what, rows in found.items() if np.any(rows)}

    def _refuse_bare_totals(self, table: Table, cells: Table, sums: Array) -> None:
        """Refuse a last row that sums up the rows above it, though it is not titled as totals."""
        row = self._last_row - (self._rows_read - len(cells))
        if not (self._source.has_layout and self._last_row >= 2 and row >= 0):
            return
        last = np.array([table[name][-1].as_py() or 0.0 for name in self._yes_no])
        summed = all(map(isclose, 2 * last, sums)) and abs(last).max(initial=0) > 1
        title = str(cells[0][row].as_py()).strip(PADDING)
        footer = re.search(FOOTERS, title, re.IGNORECASE)
        if summed and (footer or (not title and self._last_row >= 3)):
            found = "holds the sums of the rows above it"
        elif footer and footer[0] == title and self._stands_out(cells[0], row):
            found = f"is titled {title!r}, like a summary of the rows above it"
        else:
            return
        where = self._source.place_of(self._last_row)
        raise ValueError(f"{where} {found}: delete it, or give --totals keep if it is data")

    def _stands_out(self, first: pa.ChunkedArray, row: int) -> bool:
        """Whether a cell of the first column is there once only, and is no key or category."""
        labelling = 0 in (self._places[name] for name in self._labels)
        return not labelling and pc.sum(pc.equal(first, first[row])).as_py() == 1

    def _totals_fault(self, row: int) -> ValueError:
        return ValueError(
            f"{self._source.place_of(row)} is titled as a row of totals, which would count the "
            "data twice: give --totals drop to skip such rows, or --totals keep if they are data"
        )


def _rows_of(cells: int, columns: int) -> int:
    return max(cells // max(columns, 2), 1)


def _is_words(cells: Iterable[str]) -> bool:
    """Whether a column holds labels, and not numbers of which some are mistyped."""
    words = {cell.lower() for cell in cells}.difference(MISSING)
    return bool(words) and all(word[0].isalpha() for word in words) and not _is_yes_no(words)


def _is_yes_no(cells: Iterable[str]) -> bool:
    words = {cell.lower() for cell in cells}.difference(MISSING)
    return bool(words) and words <= {*YES, *NO}
