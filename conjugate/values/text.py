"""Numbers and small tables as text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from math import ceil, isfinite, log10


def significant(mean: float, sd: float, *others: float) -> list[str]:
    """A mean, its sd and values near the mean, with enough digits to tell them apart."""
    wide = isfinite(mean) and isfinite(sd) and abs(mean) > sd > 0
    digits = min(max(ceil(log10(abs(mean)) - log10(sd)) + 2, 4), 17) if wide else 4
    return [f"{mean:.{digits}g}", f"{sd:.4g}", *(f"{value:.{digits}g}" for value in others)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(
    header: list[str], rows: Iterable[list[str]], count: int, most: int = 60
) -> list[list[str]]:
    """The header and the first of `count` rows, then a row that says how many are left out."""
    table = [header, *islice(rows, most)]
    rest = [f"{count - most:,} more", *[""] * (len(header) - 1)]
    return [*table, rest] if count > most else table


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first row is its header. Cells stay text."""
    from html import escape

    def line(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


def printable(label: object) -> str:
    """A label as text that cannot steer a terminal, quoted where it could not be seen whole."""
    text = str(label)
    return text if text.isprintable() and text == text.strip() and text else repr(text)
