"""Delimited text, handed to Polars' CSV reader a block at a time with its real line numbers."""

import re
from collections.abc import Iterator
from typing import TextIO

import polars as pl

from openslopeone.errors import InputError

BLOCK_LENGTH = 2**20
MAX_LINE_LENGTH = 2**20
MAX_COLUMNS = 2000
_MAX_LINES_IN_A_CELL = 1000
Texts = Iterator[tuple[int, str]]  # blocks of whole rows, each with the number of its first line
_HELD = "\ufdd0"  # a Unicode noncharacter, standing in for a quoted cell


def text_blocks(stream: TextIO, name: str) -> Texts:
    """Cut a stream into blocks.

    The stream must decode with errors="surrogateescape", so that a bad byte can be located.
    """
    line = 1
    while text := stream.read(BLOCK_LENGTH):
        pieces, quotes = [text], text.count('"')
        while len(pieces) == 1 or (quotes % 2 and len(pieces) < _MAX_LINES_IN_A_CELL):
            pieces.append(stream.readline(MAX_LINE_LENGTH))
            quotes += pieces[-1].count('"')
            if len(pieces[-1]) == MAX_LINE_LENGTH:
                line += text.count("\n") + len(pieces) - 2
                raise InputError(f"{name}, line {line}: over {MAX_LINE_LENGTH:,} characters long")
        text = "".join(pieces).replace("\ufeff", "").removesuffix("\n") + "\n"
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise InputError(
                f"{name}, line {line}: not {stream.encoding.upper()} text; "
                "name its encoding with --encoding, such as cp1252, latin-1 or utf-16"
            ) from None
        yield line, text
        line += text.count("\n")


def read_rows(text: str, delimiter: str, width: int, first_line: int = 1) -> pl.DataFrame:
    """Read the first `width` cells of each row that is not blank.

    Adds `line`, `fields` (how many the row has) and `filled` (the same, less trailing empty
    ones), because the reader pads short rows and cuts long ones without saying so.
    """
    separator = delimiter if len(delimiter.encode()) == 1 else "\x1f"
    regular, outline = _regular(text, delimiter, separator)
    cells = pl.read_csv(
        # Polars takes the row width, and any compression, from the start of its input.
        (f"x{separator * width}\n" + regular).encode(),
        has_header=False,
        separator=separator,
        schema={str(index): pl.String for index in range(width + 1)},
        truncate_ragged_lines=True,
    )[1:, :width]
    row = pl.col("row")
    line = pl.int_range(first_line, first_line + pl.len())
    if regular.count("\n") > cells.height:
        lines = pl.Series([regular]).str.extract_all(r'(?:"[^"]*"|[^"\n])*\n').item()
        spans = lines.str.count_matches("\n", literal=True).cast(pl.Int64)
        line = pl.lit(spans.cum_sum() - spans + first_line)
    shapes = pl.Series([outline[:-1]]).str.split("\n").item().to_frame("row")
    shapes = shapes.select(
        line=line,
        fields=row.str.count_matches(separator, literal=True) + 1,
        filled=row.str.strip_chars_end(separator).str.count_matches(separator, literal=True) + 1,
        blank=row.str.strip_chars(f"{separator}\t\x1a-=+_") == "",
    )
    empty = pl.all_horizontal(pl.col(cells.columns).fill_null("") == "")
    blank = pl.col("blank") | (empty & (pl.col("filled") <= width))
    return cells.hstack(shapes).filter(~blank).drop("blank")


def _regular(text: str, delimiter: str, separator: str) -> tuple[str, str]:
    """Return the text as strict CSV, and again with each quoted cell shrunk to one character.

    Polars takes only a one-byte separator, keeps padding, and gives up at a stray quote such
    as the one in 12" Single.
    """
    text = text.replace(delimiter, separator).replace(_HELD, "\ufffd")
    edge = re.escape(separator) + r"\n"
    padding = " \t\xa0".replace(separator, "")
    quoted: list[str] = []
    if '"' in text:
        cell = rf'(?<![^{edge}])[{padding}]*+("(?:[^"]++|"")*+")[{padding}]*+(?=[{edge}])'
        parts = re.split(cell, text)
        quoted = [part.replace(separator, delimiter) for part in parts[1::2]]
        text = _HELD.join(parts[::2])
    if separator == " " or any(space in text for space in padding):
        tidy = pl.Series([text]).str.replace_all(r"(?m)^[ \xa0]+|[ \xa0]+$", "")
        padded_edge = f"[{padding}]+([{edge}])[{padding}]*|([{edge}])[{padding}]+"
        tidy = tidy.str.replace_all(padded_edge, "$1$2").str.strip_chars_start(padding)
        text = (tidy.str.replace_all(" +", " ") if separator == " " else tidy).item()
    regular = text
    if '"' in text:
        stray = rf'(?<![^{edge}])[^{edge}"]*+"[^{edge}]*'
        regular = re.sub(stray, lambda cell: '"' + cell[0].replace('"', '""') + '"', text)
    if quoted:
        parts[::2], parts[1::2] = regular.split(_HELD), quoted
        regular = "".join(parts)
    return regular, text
