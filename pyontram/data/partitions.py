"""Data as a sequence of parts, so that one code path serves a frame in memory and a Dask frame."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pyontram.errors import require

Part = TypeVar("Part")
Other = TypeVar("Other")

HELD_CELLS = 25_000_000
"""Up to this many values (200 MB), Dask's workers keep their parts instead of reading them on every pass."""


class Partitions(Generic[Part]):
    """Parts held in memory."""

    lazy = False

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts

    def collect(self, function: Callable[[Part], Other]) -> list[Other]:
        """Return the function's result for each part, in order."""
        return [function(part) for part in self.parts]

    def transform(self, function: Callable[[Part], Other]) -> "Partitions[Other]":
        """Return the parts that the function makes of these."""
        return Partitions(self.collect(function))

    def held_if_small(self, cells: int) -> "Partitions[Part]":
        """Return the same parts, kept in memory if their ``cells`` are few enough."""
        return self


class DaskPartitions(Partitions[Part]):
    """Parts that workers rebuild from their source on every pass, so that none is held for long."""

    lazy = True

    def collect(self, function: Callable[[Part], Other]) -> list[Other]:
        return list(require("dask", "dask").compute(*self.transform(function).parts))

    def transform(self, function: Callable[[Part], Other]) -> "Partitions[Other]":
        delayed = require("dask", "dask").delayed(function)
        return DaskPartitions([delayed(part) for part in self.parts])

    def held_if_small(self, cells: int) -> "Partitions[Part]":
        return self if cells > HELD_CELLS else DaskPartitions(list(require("dask", "dask").persist(*self.parts)))


def is_dask(data: Any) -> bool:
    """Recognise a Dask frame without importing Dask."""
    return hasattr(data, "to_delayed") and hasattr(data, "columns")
