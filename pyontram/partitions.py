"""Data as a sequence of parts, so that one code path serves a frame in memory and a Dask frame."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pyontram.errors import require

Part = TypeVar("Part")
Other = TypeVar("Other")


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


class DaskPartitions(Partitions[Part]):
    """Parts that workers rebuild from their source on every pass, so that none is held for long."""

    lazy = True

    def collect(self, function: Callable[[Part], Other]) -> list[Other]:
        return list(require("dask", "dask").compute(*self.transform(function).parts))

    def transform(self, function: Callable[[Part], Other]) -> "Partitions[Other]":
        delayed = require("dask", "dask").delayed(function)
        return DaskPartitions([delayed(part) for part in self.parts])


def is_dask(data: Any) -> bool:
    return hasattr(data, "to_delayed") and hasattr(data, "columns")
