"""What a data file holds, before the model says how to read it."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Sheet:
    """Unless the file is ``typed``, the ``cells`` are text and their index is the line number.

    ``stored`` has the cells that a workbook holds as numbers, and ``labels`` each column's value labels by code.
    """

    cells: pd.DataFrame
    typed: bool = False
    separator: str = ""
    stored: pd.DataFrame | None = None
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)


def canonical(text: Any) -> str:
    """Return the one form of all spellings that look alike: plain spaces, none around, and composed accents."""
    return unicodedata.normalize("NFC", str(text).strip().replace("\N{NO-BREAK SPACE}", " "))
