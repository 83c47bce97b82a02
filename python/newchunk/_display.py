"""A table as text and as HTML, with its first and last values."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import Error
from ._inputs import to_object

if TYPE_CHECKING:
    import pyarrow as pa

    from . import _native

_MOST_COLUMNS = 30
_ROWS_AT_EACH_END = 5
_MOST_CHARACTERS = 40
_LINE_WIDTH = 100
_GAP = "…"


class _Column(NamedTuple):
    name: str
    dtype: str
    #: A value for each row that is shown, unless the column cannot be read.
    values: list[Any]
    problem: str | None


def as_text(view: _native.View, title: str) -> str:
    """A line for each column, with as many of its first values as fit."""
    columns = _columns(view, list(range(min(len(view), 2 * _ROWS_AT_EACH_END))))
    labels = [f"  {column.name!r}: {_printable(column.dtype)}" for column in columns]
    width = min(max(map(len, labels), default=0), _LINE_WIDTH // 2)
    lines = [f"<{title}>"]
    for label, column in zip(labels, columns, strict=True):
        cells = [repr(_cut(value)) if isinstance(value, str) else _shown(value) for value in column.values]
        while len(cells) > 1 and width + len(", ".join(cells)) + len(f"  , {_GAP}") > _LINE_WIDTH:
            cells.pop()
        values = column.problem or ", ".join(cells + [_GAP] * (len(cells) < len(view)))
        lines.append(f"{label:{width}}  {values}".rstrip())
    return "\n".join(lines + ["  ..."] * (len(view.types()) > len(columns)))


def as_html(view: _native.View, title: str) -> str:
    """A row of names, a row of types, and the rows at each end with their numbers."""
    length, ends = len(view), _ROWS_AT_EACH_END
    rows = list(range(length)) if length <= 2 * ends else [*range(ends), *range(length - ends, length)]
    columns = _columns(view, rows)
    more = [_GAP] * (len(view.types()) > len(columns))

    def line(first: str, tag: str, cells: list[str]) -> str:
        return f"<tr><th>{first}</th>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells + more)}</tr>"

    head = line("", "th", [_escaped(column.name) for column in columns])
    head += line("", "td", [f"<small>{_escaped(_cut(column.dtype))}</small>" for column in columns])
    body = [
        line(str(row), "td", ["" if column.problem else _cell(column.values[place]) for column in columns])
        for place, row in enumerate(rows)
    ]
    if length > len(rows):
        body.insert(ends, line(_GAP, "td", [_GAP] * len(columns)))
    notes = "".join(f"<p>{_escaped(note)}</p>" for note in [title, *filter(None, (it.problem for it in columns))])
    # Without these classes, Jupyter would typeset the text between two dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{notes}<table class="dataframe" style="white-space: pre">'
        f"<thead>{head}</thead><tbody>{''.join(body)}</tbody></table></div>"
    )


def _columns(view: _native.View, rows: list[int]) -> list[_Column]:
    columns = []
    for name, dtype in view.types()[:_MOST_COLUMNS]:
        # A repr is where one looks when something is wrong, so a damaged column must not hide the others.
        try:
            column = view.take(rows, [name]).column(0)
            columns.append(_Column(name, dtype, [_value(column.slice(at, 1)) for at in range(len(rows))], None))
        except (Error, OSError, ValueError) as error:
            columns.append(_Column(name, dtype, [], f"cannot be read: {_printable(str(error))}"))
    return columns


def _value(cell: pa.ChunkedArray) -> Any:
    import pyarrow as pa

    # Python's float would show digits that a narrower one does not have.
    is_narrow = pa.types.is_floating(cell.type) and cell.type.bit_width < 64 and not cell.null_count
    return cell.to_numpy()[0] if is_narrow else to_object(cell)


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + _GAP


def _printable(text: str) -> str:
    """With escapes for what could move a terminal's cursor, or turn the direction of the text around it."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _shown(value: Any) -> str:
    return _printable(_cut(str(value)))


def _escaped(text: str) -> str:
    return html.escape(_printable(text))


def _cell(value: Any) -> str:
    return "<i>None</i>" if value is None else html.escape(_shown(value))
