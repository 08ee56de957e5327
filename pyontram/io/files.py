"""A data file of any format as a ``Sheet``."""

from argparse import Namespace
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from pyontram.errors import PyontramError, require
from pyontram.io.grids import read_delimited, read_workbook
from pyontram.io.sheet import Sheet, canonical

MAX_BYTES = 2 * 2**30
_STATISTICAL = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


def read(arguments: Namespace, names: Collection[str]) -> Sheet:
    """Read the file. A column whose name looks like one of ``names`` gets that very spelling."""
    path, spellings = Path(arguments.data), {canonical(name): name for name in names}
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PyontramError(f"{path} is over {MAX_BYTES // 2**30} GB. Fit it from Python, as a Dask frame.")
        if suffix in (".parquet", ".pq"):
            sheet = _read_parquet(path, spellings)
        elif suffix in _STATISTICAL:
            sheet = _read_statistical(path, arguments.encoding)
        elif suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            sheet = read_workbook(path, arguments, spellings)
        else:
            sheet = read_delimited(path, arguments, spellings)
    except OSError as error:
        raise PyontramError(f"Cannot read {path}: {error.strerror or error}.") from error

    def spelt(column: str) -> str:
        return column if column in names else spellings.get(canonical(column), str(column))

    return replace(
        sheet,
        cells=sheet.cells.rename(columns=spelt),
        stored=None if sheet.stored is None else sheet.stored.rename(columns=spelt),
        labels={spelt(column): labels for column, labels in sheet.labels.items()},
    )


def _read_parquet(path: Path, names: Collection[str]) -> Sheet:
    try:
        table = pyarrow.parquet.read_table(path)
    except pa.ArrowException as error:
        raise PyontramError(f"{path} is not a whole Parquet file: {error}") from error
    frame = table.to_pandas()
    # An index becomes a column only where it is named, so that '.' takes in no identifier.
    for level in frame.index.names:
        if level is not None and canonical(level) in names and level not in frame:
            frame[level] = frame.index.get_level_values(level)
    # Parquet restores a categorical of text, but one of numbers only as its values.
    for column in (table.schema.pandas_metadata or {}).get("columns", ()):
        if column["pandas_type"] == "categorical" and column["name"] in frame:
            frame[column["name"]] = frame[column["name"]].astype("category")
    return Sheet(frame, typed=True)


def _read_statistical(path: Path, encoding: str | None) -> Sheet:
    """Read a file of SPSS, Stata or SAS. The values that it declares missing come as missing."""
    pyreadstat = require("pyreadstat", "files")
    try:
        frame, about = getattr(pyreadstat, f"read_{_STATISTICAL[path.suffix.lower()]}")(str(path), encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise PyontramError(
            f"Cannot read {path}: {error}. Save it again or, if its text is the cause, name its --encoding."
        ) from error
    # These programs write missing text as empty text.
    frame = frame.mask(frame.isin([""])).set_axis(frame.index + 1)
    return Sheet(frame, typed=True, labels=about.variable_value_labels)
