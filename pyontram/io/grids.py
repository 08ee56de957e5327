"""Delimited text and workbooks as cells of text. The columns that the model names show which line is the header."""

import csv
import io
import re
import statistics
import zipfile
from argparse import Namespace
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from pyontram.errors import PyontramError, listing, require
from pyontram.io.sheet import Sheet, canonical

SEPARATORS = ",;\t|"
LINES_ABOVE_HEADER = 100
HEAD = 2**20
"""The characters in which the header is looked for."""
TEXT = pd.ArrowDtype(pa.string())

Lines = list[tuple[int, list[Any]]]
"""Each line's number in the file, and its cells."""


def read_workbook(path: Path, arguments: Namespace, names: Collection[str]) -> Sheet:
    require("openpyxl", "files")
    try:
        book = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    except (ValueError, KeyError, ImportError, SyntaxError, zipfile.BadZipFile) as error:
        raise PyontramError(f"Cannot read {path} as a workbook ({error}). Save it as .xlsx or CSV.") from error
    grids = {name: sheet.fillna("").set_axis(sheet.index + 1) for name, sheet in book.items()}
    heads = {name: list(enumerate(grid[:1000].to_numpy().tolist(), 1)) for name, grid in grids.items()}
    found = {name: max((_score(cells, names)[0] for _, cells in lines), default=0) for name, lines in heads.items()}
    best = [name for name in grids if found[name] == max(found.values())]
    best = best if arguments.sheet is None else [arguments.sheet]
    if len(best) > 1 or best[0] not in grids:
        raise PyontramError(f"{path} has the sheets {listing(grids)}. Name the one to read with --sheet.")
    (line, header), *_ = _from_header(heads[best[0]], arguments.skip, names)
    body = grids[best[0]].loc[line + 1 :]
    stored = body.map(lambda cell: cell if type(cell) in (int, float) else np.nan).astype(float)
    cells = _under_header(body.map(str).astype(TEXT), header, "")
    return Sheet(cells, stored=stored.set_axis(list(map(canonical, header)), axis=1).loc[cells.index])


def read_delimited(path: Path, arguments: Namespace, names: Collection[str]) -> Sheet:
    remedy = "Name its encoding, as --encoding cp1252 (Excel's plain CSV) or --encoding utf-16, or save it as UTF-8."
    try:
        content = path.read_text(encoding=arguments.encoding or "utf-8-sig")
    except (UnicodeError, LookupError) as error:
        raise PyontramError(f"{path} cannot be read as text in this encoding ({error}). {remedy}") from error
    if "\0" in content:
        raise PyontramError(f"{path} holds zero bytes, so it is not text in this encoding. {remedy}")
    choices = SEPARATORS if arguments.sep is None else [arguments.sep.replace("\\t", "\t")]
    if len(choices[0]) != 1 or choices[0] in '"\r\n' or not choices[0].isascii():
        raise PyontramError(r"--sep must be one character, or \t for a tab.")
    most = LINES_ABOVE_HEADER + (arguments.skip or 0)
    heads = {choice: _from_header(_split(content[:HEAD], choice, most), arguments.skip, names) for choice in choices}
    separator = max(heads, key=lambda choice: _score(heads[choice][0][1], names))
    (line, header), *following = heads[separator]
    # Some programs end every line but the header with a separator, and others only the header.
    fields = max(_width(header), statistics.mode([len(cells) for _, cells in following] or [0]))
    body = _body(content, separator, line, fields)
    return Sheet(_under_header(body, header, separator), separator=separator)


def _split(content: str, separator: str, most: int | None = None) -> Lines:
    reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True, strict=most is None)
    try:
        return [(reader.line_num, cells if most else []) for cells in islice(reader, most)]
    except csv.Error as error:
        raise PyontramError(
            f"Cannot split the file near line {reader.line_num}: {error}. Look for a stray quote."
        ) from error


def _body(content: str, separator: str, header_line: int, fields: int) -> pd.DataFrame:
    """Return the lines below the header as text, by line number."""
    if separator == " ":
        content = re.sub(r"(?m)^ +| +$|(?<= ) +", "", content)
    elif ' "' in content:
        content = re.sub(re.escape(separator) + ' +"', lambda _: separator + '"', content)  # as people type it
    data, uneven = (content + "\n\n").encode(), []
    names = [str(position) for position in range(fields)]

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=header_line, use_threads=False, block_size=4 * HEAD),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        _split(content, separator)  # names the line
        raise PyontramError(f"Cannot split the file: {error}. Save it as Parquet.") from error
    lines = np.arange(header_line, data.count(b"\n")) + 1
    if len(table) + len(uneven) != len(lines):
        # A cell spans lines. That may be free text, or an open quote that swallowed rows, which Arrow lets pass.
        lines = np.array([line for line, _ in _split(content + "\n\n", separator) if line > header_line])
    positions = [row.number - header_line - 1 for row in uneven]
    for position, row in zip(positions, uneven):
        if row.text.replace(separator, "").strip():
            raise _uneven(lines[position], row.actual_columns, fields, separator)
    return table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(np.delete(lines, positions))


def _score(cells: list[Any], names: Collection[str]) -> tuple[int, int]:
    """Return how many of the model's columns a line names, and how many cells it fills."""
    filled = [cell for cell in map(canonical, cells) if cell]
    return len(set(filled).intersection(names)), len(filled)


def _from_header(lines: Lines, skip: int | None, names: Collection[str]) -> Lines:
    """Return the lines that are not empty, from the header on."""
    lines = [(line, cells) for line, cells in lines if line > (skip or 0) and any(map(canonical, cells))]
    if not lines:
        raise PyontramError("The file holds no data. Check its path, and --skip.")
    scores = [_score(cells, names) for _, cells in lines[: LINES_ABOVE_HEADER if skip is None else 1]]
    return lines[scores.index(max(scores)) :]


def _width(header: list[Any]) -> int:
    return max(position for position, name in enumerate(header, 1) if canonical(name))


def _under_header(body: pd.DataFrame, header: list[Any], separator: str) -> pd.DataFrame:
    width = _width(header)
    if len(overlong := body.index[~_empty_rows(body.iloc[:, width:])]):
        raise _uneven(overlong[0], body.shape[1], width, separator)
    cells = body.iloc[:, :width].set_axis(list(map(canonical, header[:width])), axis=1)
    empty = _empty_rows(cells)
    # The lines that end the file are cut off, which unlike a filter copies nothing.
    end = len(empty) - int(empty[::-1].argmin()) if not empty.all() else 0
    cells = cells.iloc[:end]
    return cells[~empty[:end]] if empty[:end].any() else cells


def _empty_rows(cells: pd.DataFrame) -> np.ndarray:
    empty = np.ones(len(cells), dtype=bool)
    for _, column in cells.items():
        empty[empty] = (column[empty].str.strip() == "").to_numpy(dtype=bool)
    return empty


def _uneven(line: int, fields: int, expected: int, separator: str) -> PyontramError:
    advice = "Look for a stray quote, quote fields that hold the separator, or name it with --sep. " * bool(separator)
    return PyontramError(
        f"Line {line} has {fields} fields where the table has {expected}. {advice}"
        "Remove notes below the table, and give every column a name."
    )
