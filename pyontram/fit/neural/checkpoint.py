"""The state of a training run on disk, as tensors and plain values only, and what tells one run from another."""

import dataclasses
import hashlib
import os
import pickle
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pyontram.atomic import replacing
from pyontram.errors import PyontramError

_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, LookupError, ValueError, pickle.UnpicklingError)


def write(path: str | os.PathLike, state: dict[str, Any]) -> None:
    """Replace the checkpoint, or leave the last one as it is."""
    with replacing(path) as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:
            if isinstance(error.__context__, OSError):  # torch hides a full disk behind an error of its own
                raise error.__context__ from None
            raise


def read(path: str | os.PathLike | None) -> dict[str, Any] | None:
    """Return the saved state, or ``None`` if there is no file yet."""
    if path is None or not Path(path).exists():
        return None
    name = os.fspath(path)
    try:
        with zipfile.ZipFile(path) as archive:
            # The file is a zip with a checksum of each part, which torch writes but never checks.
            intact = archive.testzip() is None
        state = torch.load(path, map_location="cpu", weights_only=True) if intact else None
    except OSError as error:
        raise PyontramError(f"Cannot read the checkpoint {name!r}: {error.strerror or error}.") from error
    except _DAMAGE:
        state = None
    if not isinstance(state, dict) or not {"seed", "fingerprint"} <= state.keys():
        raise PyontramError(
            f"{name!r} exists and is not a checkpoint, or is damaged. Give checkpoint= another path to start again."
        )
    return state


def fingerprint(*parts: Any) -> str:
    """Return a digest of every number and setting in these records, containers and arrays.

    >>> fingerprint({"a": np.arange(3)}) == fingerprint({"a": np.arange(3)}) != fingerprint({"a": np.arange(4)})
    True
    """
    digest = hashlib.sha256()
    for piece in _pieces(parts):
        digest.update(len(piece).to_bytes(8) + piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes]:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        value = list(value.items())
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype == np.float64:  # machines differ in the last bits of a logarithm or a spline
            with np.errstate(over="ignore"):
                array = array.astype(np.float32)
        yield f"{array.shape}{array.dtype}".encode()
        yield repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    elif isinstance(value, list | tuple):
        yield f"{len(value)} items".encode()
        for item in value:
            yield from _pieces(item)
    else:
        yield repr(value).encode()
