"""A data file as a frame. The columns that the model names show which line is the header."""

import csv
import io
import zipfile
from argparse import Namespace
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from pyontram.cli.cells import convert
from pyontram.errors import PyontramError, listing, require
from pyontram.formula.schema import are_image_files

SEPARATORS = ",;\t|"
LINES_ABOVE_HEADER = 100
MAX_BYTES = 2 * 2**30

Lines = list[tuple[int, list[Any]]]
"""Each line's number in the file, and its cells."""


def read(
    arguments: Namespace, names: Collection[str], everything: bool = False, text: Collection[str] = ()
) -> pd.DataFrame:
    """Read the named columns, or all. Those in ``text`` are never taken for numbers.

    The index is the line number in the file, so that messages point to it.
    """
    path = Path(arguments.data)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PyontramError(f"{path} is over {MAX_BYTES // 2**30} GB. Fit it from Python, as a Dask frame.")
        if path.suffix.lower() in (".parquet", ".pq"):
            frame = _parquet(path)
        else:
            excel = path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods")
            lines, separator = (_sheet(path, arguments, names), "") if excel else _delimited(path, arguments, names)
            frame = _under_header(lines, arguments.skip, names, separator)
            wanted = [name for name in frame.columns if everything or name in names]
            frame = convert(frame, wanted, text, arguments.decimal, arguments.na, separator)
    except OSError as error:
        raise PyontramError(f"Cannot read {path}: {error.strerror or error}.") from error
    for name in frame.columns[~frame.columns.duplicated(keep=False)]:
        if are_image_files(frame[name].dropna().head(100).tolist()):
            frame[name] = frame[name].map(
                lambda file: str(path.parent / str(file).replace("\\", "/")), na_action="ignore"
            )
    return frame


def _parquet(path: Path) -> pd.DataFrame:
    arrow = require("pyarrow", "files")
    try:
        return pd.read_parquet(path)
    except arrow.ArrowException as error:
        raise PyontramError(f"{path} is not a whole Parquet file: {error}") from error


def _sheet(path: Path, arguments: Namespace, names: Collection[str]) -> Lines:
    require("openpyxl", "files")
    try:
        book = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    except (ValueError, KeyError, ImportError, SyntaxError, zipfile.BadZipFile) as error:
        raise PyontramError(f"Cannot read {path} as a workbook ({error}). Save it as .xlsx or CSV.") from error
    sheets = {name: list(enumerate(sheet.fillna("").to_numpy().tolist(), 1)) for name, sheet in book.items()}
    found = {name: _header(lines, names)[0][0] for name, lines in sheets.items()}
    best = (
        [name for name in sheets if found[name] == max(found.values())]
        if arguments.sheet is None
        else [arguments.sheet]
    )
    if len(best) > 1 or best[0] not in sheets:
        raise PyontramError(f"{path} has the sheets {listing(sheets)}. Name the one to read with --sheet.")
    return sheets[best[0]]


def _delimited(path: Path, arguments: Namespace, names: Collection[str]) -> tuple[Lines, str]:
    remedy = "Name its encoding, as --encoding cp1252 (Excel's plain CSV) or --encoding utf-16, or save it as UTF-8."
    try:
        content = path.read_text(encoding=arguments.encoding)
    except (UnicodeError, LookupError) as error:
        raise PyontramError(f"{path} cannot be read as text in this encoding ({error}). {remedy}") from error
    if "\0" in content:
        raise PyontramError(f"{path} holds zero bytes, so it is not text in this encoding. {remedy}")

    def split(separator: str, most: int | None = None) -> Lines:
        reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True, strict=most is None)
        try:
            return [(reader.line_num, cells) for cells in islice(reader, most)]
        except csv.Error as error:
            raise PyontramError(
                f"Cannot split {path} near line {reader.line_num}: {error}. Look for a stray quote."
            ) from error

    choices = SEPARATORS if arguments.sep is None else [arguments.sep.replace("\\t", "\t")]
    if len(choices[0]) != 1 or choices[0] in '"\r\n':
        raise PyontramError(r"--sep must be one character, or \t for a tab.")
    separator = max(choices, key=lambda choice: _header(split(choice, LINES_ABOVE_HEADER), names)[0])
    return split(separator), separator


def _header(lines: Lines, names: Collection[str]) -> tuple[tuple[int, int], int]:
    """Return how well the best line names the model's columns, and the position of the first such line."""
    rows = [[cell for cell in (str(cell).strip() for cell in cells) if cell] for _, cells in lines[:LINES_ABOVE_HEADER]]
    scores = [(len(set(cells).intersection(names)), len(cells)) for cells in rows] or [(0, 0)]
    return max(scores), scores.index(max(scores))


def _under_header(lines: Lines, skip: int | None, names: Collection[str], separator: str) -> pd.DataFrame:
    lines = [line for line in lines if line[0] > (skip or 0) and any(str(cell).strip() for cell in line[1])]
    if not lines:
        raise PyontramError("The file holds no data. Check its path, and --skip.")
    (_, header), *body = lines[0 if skip is not None else _header(lines, names)[1] :]
    header = [str(cell).strip() for cell in header]
    width = max(at for at, name in enumerate(header) if name) + 1
    for number, cells in body:
        if len(cells) < width or any(str(cell).strip() for cell in cells[width:]):
            flags = "Quote fields that hold the separator, or name it with --sep; " * bool(separator)
            raise PyontramError(
                f"Line {number} has {len(cells)} fields, but the header names {width}. {flags}"
                "remove notes below the table, and give every column a name."
            )
    frame = pd.DataFrame(
        [cells[:width] for _, cells in body], [number for number, _ in body], header[:width], dtype=object
    )
    # A column without a name is a row number, as R and pandas write it.
    return frame.loc[:, frame.columns != ""]
