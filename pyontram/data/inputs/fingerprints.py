"""Recognise a picture, a text or an array by its content, whatever its path, file format or row label."""

import hashlib
import os
from collections.abc import Collection
from typing import Any

import numpy as np

from pyontram.data.inputs.axes import channels_last
from pyontram.data.inputs.picture_files import UNREADABLE, is_array, read
from pyontram.data.table import Table


def of_pixels(pixels: np.ndarray) -> str:
    """Grey stored as three equal channels is the same picture."""
    pixels = channels_last(pixels)
    if pixels.shape[2] == 3 and (pixels[..., 0] == pixels[..., 1]).all() and (pixels[..., 0] == pixels[..., 2]).all():
        pixels = pixels[..., :1]
    return _of_array(pixels)


def of_text(text: Any) -> str:
    """Case and spacing make no other text."""
    return hashlib.sha256(" ".join(str(text).casefold().split()).encode(errors="replace")).hexdigest()


def by_column(texts: Collection[str], table: Table) -> dict[str, np.ndarray]:
    """Return each row's fingerprint, for every column of objects. ``texts`` names those that are free text."""
    return {
        name: np.array([of_text(cell) for cell in cells], object) if name in texts else of_cells(cells)
        for name, cells in table.columns.items()
        if table.kinds[name] == "objects"
    }


def of_cells(cells: np.ndarray) -> np.ndarray:
    """Return the fingerprints of pictures or arrays. A file that many rows name is read once."""
    keys = [os.fspath(cell) if isinstance(cell, str | os.PathLike) else row for row, cell in enumerate(cells)]
    found = {key: _of_cell(cell) or f"unreadable {key}" for key, cell in dict(zip(keys, cells)).items()}
    return np.array([found[key] for key in keys], object)


def _of_cell(cell: Any) -> str | None:
    try:
        if is_array(cell) and np.ndim(cell) not in (2, 3):
            return _of_array(np.asarray(cell, dtype=float))
        return of_pixels(read(cell))
    except UNREADABLE:
        return None  # encoding the column names all such rows, with the cause


def _of_array(values: np.ndarray) -> str:
    digest = hashlib.sha256(f"{values.shape}{values.dtype.name}".encode())
    digest.update(values.astype(values.dtype.name, copy=False).tobytes())  # in this machine's byte order
    return digest.hexdigest()
