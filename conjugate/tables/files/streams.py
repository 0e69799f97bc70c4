"""Streams of Arrow tables."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from conjugate.tables.cells import Table


def read_ahead(tables: Iterator[Table]) -> Generator[Table]:
    """The same tables, each read in a thread while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = pool.submit(next, tables, None)
            yield table


def regrouped(parts: Iterable[Any], length: int) -> Iterator[Table]:
    """Tables or batches, cut and joined into tables of one length. The last is shorter."""
    held: list[Table] = []
    for part in parts:
        held.append(pa.table(part))
        if sum(map(len, held)) >= length:
            table = pa.concat_tables(held)
            while len(table) >= length:
                yield table.slice(0, length)
                table = table.slice(length)
            held = [table] if len(table) else []
    if held:
        yield pa.concat_tables(held)
