"""Prints CSV that a spreadsheet shows as text, whatever users wrote."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime

from eksid.api.escaping import printable
from eksid.cli.output import say_document
from eksid_core.model.text import show_time

# A cell that starts with one of these is run as a formula, as with their full-width forms.
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def say_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints rows in UTF-8, whatever the locale. None is an empty cell, and times are in UTC."""
    text = io.StringIO()
    # Where the list separator is a semicolon, one in an unquoted cell would start a new cell.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows([_cell(value) for value in row] for row in (header, *rows))
    say_document(text.getvalue())


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = show_time(value) if isinstance(value, datetime) else printable(str(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text
