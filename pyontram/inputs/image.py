"""Images as a network's input: paths, encoded bytes, arrays or PIL images, of any size."""

import io
import os
import tempfile
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from pyontram.errors import PyontramError, name_rows
from pyontram.formula.table import Table

IN_MEMORY_BYTES = 2**30
"""Decoded images beyond this go to a temporary file, from which batches are read as they are needed."""
_UNREADABLE = (OSError, ValueError, TypeError, SyntaxError, EOFError, KeyError, Image.DecompressionBombError)


def read(cell: Any) -> np.ndarray:
    """Return one image as height × width × channels, upright and in its own number type."""
    if isinstance(cell, dict):
        cell = cell["bytes"] or cell["path"]
    if isinstance(cell, str | os.PathLike | bytes | bytearray | memoryview):
        with Image.open(cell if isinstance(cell, str | os.PathLike) else io.BytesIO(cell)) as opened:
            return read(opened)
    if isinstance(cell, Image.Image):
        image = ImageOps.exif_transpose(cell)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        if image.mode not in ("L", "RGB", "F") and not image.mode.startswith("I"):
            image = image.convert("L" if image.mode == "1" else "RGB")
        cell = image
    pixels = np.asarray(cell)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "fiub" or not pixels.size:
        raise ValueError(f"an image has 2 or 3 axes of numbers, not shape {pixels.shape} of {pixels.dtype}")
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] > 4 and pixels.shape[0] < pixels.shape[2]:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.shape[2] == 4 and pixels.dtype == np.uint8:
        return read(Image.fromarray(pixels))
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("it has pixels that are not finite")
    return pixels


class Pixels:
    """Decoded and standardised images, ``(n, height, width, channels)`` in half precision."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = torch.from_numpy(values)

    def batch(self, rows: Tensor, device: torch.device) -> Any:
        picked = self.values.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        return picked.to(device).float().movedim(-1, -3)


@dataclass(frozen=True)
class Images:
    """Brightness is a share of white: 255 for bytes, 65535 for 16 bits, and ``white`` for other types."""

    name: str
    height: int
    width: int
    channels: int
    white: float = 1.0
    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (1.0,)

    @classmethod
    def learn(cls, name: str, table: Table, size: int | None, largest: int) -> "Images":
        """Choose a common shape, whose longer side is ``size``, or the images' own up to ``largest``."""
        cells, shapes, peak = table.columns[name], [], 0.0
        sample = np.unique(np.linspace(0, len(cells) - 1, 256).astype(int))
        try:
            for row in sample:
                pixels = read(cells[row])
                shapes.append(pixels.shape)
                peak = max(peak, 0 if pixels.dtype.str[1:] in ("u1", "u2") else float(np.abs(pixels * 1.0).max()))
        except _UNREADABLE:
            cls(name, 1, 1, 1)._decode(table)  # names every unreadable row, not just this one
            raise
        height, width, _ = np.median(shapes, axis=0)
        zoom = (size or min(max(height, width), largest)) / max(height, width)
        white = 1.0 if peak <= 1.5 else 255.0 if peak <= 255 else peak
        channels = max(shape[2] for shape in shapes)
        images = cls(name, max(round(height * zoom), 1), max(round(width * zoom), 1), channels, white)
        values = images._decode(table.take(sample)).astype(np.float32)
        mean, deviation = values.mean((0, 1, 2), dtype=float), values.std((0, 1, 2), dtype=float)
        return replace(
            images, mean=tuple(mean.tolist()), deviation=tuple(np.where(deviation > 0, deviation, 1).tolist())
        )

    def encode(self, table: Table) -> Pixels:
        return Pixels(self._decode(table, learnt=True))

    def _decode(self, table: Table, learnt: bool = False) -> np.ndarray:
        shape = (len(table), self.height, self.width, self.channels)
        if 2 * np.prod(shape) > IN_MEMORY_BYTES:
            with tempfile.TemporaryFile() as file:
                values: np.ndarray = np.memmap(file, np.float16, "w+", shape=shape)
        else:
            values = np.empty(shape, np.float16)
        mean, deviation = np.array(self.mean, np.float32), np.array(self.deviation, np.float32)
        failures = {}
        for row, cell in enumerate(table.columns[self.name]):
            try:
                pixels = self.fit(read(cell))
                if learnt and abs(pixels.mean() - mean.mean()) > 2 + 20 * deviation.max():
                    raise ValueError("its pixels are on another scale than those of the training images")
                values[row] = np.clip((pixels - mean) / deviation, -6e4, 6e4)
            except _UNREADABLE as error:
                failures[row] = "it is not an image file" if isinstance(error, Image.UnidentifiedImageError) else error
        if failures:
            row, reason = next(iter(failures.items()))
            cell = table.columns[self.name][row]
            where = f" ({os.path.abspath(cell)})" if isinstance(cell, str | os.PathLike) else ""
            raise PyontramError(
                f"The image in {self.name!r} is missing or unreadable in {name_rows(table.index[list(failures)])}. "
                f"The first{where}: {reason}. Correct the path or the file, or drop these rows."
            )
        return values

    def fit(self, pixels: np.ndarray) -> np.ndarray:
        """Bring one image to the common shape, as shares of white."""
        white = {"u1": 255, "u2": 65535, "b1": 1}.get(pixels.dtype.str[1:], self.white)
        values = pixels.astype(np.float32) / np.float32(white)
        if values.shape[2] == 3 and self.channels == 1:
            values = values @ np.array([[0.299], [0.587], [0.114]], np.float32)
        if values.shape[2] not in (1, self.channels):
            raise ValueError(f"it has {values.shape[2]} channels, where others have {self.channels}")
        if values.shape[:2] != (self.height, self.width):
            planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in values.transpose(2, 0, 1))
            values = np.dstack(
                [np.asarray(plane.resize((self.width, self.height), Image.Resampling.BILINEAR)) for plane in planes]
            )
        return values
