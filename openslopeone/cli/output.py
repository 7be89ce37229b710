"""Results as a table, JSON or CSV."""

import csv
import io
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from decimal import Decimal
from typing import Any

import click

from openslopeone.inputs import printable, spreadsheet_text


def show_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, default=_plain))


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else asdict(value)


def show_record(value: Any, form: str) -> None:
    """Show a result as JSON, or its single-valued fields as one row."""
    if form == "json":
        show_json(value)
        return
    row = {name: cell for name, cell in asdict(value).items() if not isinstance(cell, dict | tuple)}
    show_rows([row], list(row), form)


def show_rows(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], form: str = "table"
) -> None:
    if form == "table":
        click.echo(table(rows, columns))
        return
    for cells in (columns, *([row[name] for name in columns] for row in rows)):
        line = _csv_line(cells)
        # Without `color`, click would cut escape sequences out of text that goes to a file.
        click.echo(printable(line) if sys.stdout.isatty() else line, color=True)


def table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> str:
    """Lay the rows out as text, without the columns that are empty in every row."""
    from tabulate import tabulate

    shown = [name for name in columns if not rows or any(row[name] is not None for row in rows)]
    cells = [[_table_cell(row[name]) for name in shown] for row in rows]
    numeric = [any(isinstance(row[name], int | float | Decimal) for row in rows) for name in shown]
    align = ["right" if number else "left" for number in numeric] if rows else None
    return str(tabulate(cells, shown, disable_numparse=True, colalign=align))


def _table_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else printable(str(value))


def _csv_line(cells: Sequence[Any]) -> str:
    text = io.StringIO()
    # With \r\n as its terminator, the writer quotes a cell that holds either character.
    csv.writer(text).writerow(spreadsheet_text(c) if isinstance(c, str) else c for c in cells)
    return text.getvalue().removesuffix("\r\n")
