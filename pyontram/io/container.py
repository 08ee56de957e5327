"""A document of plain values and arrays as a zip of ``model.json`` and ``.npy`` files, with no pickle.

In the JSON, ``{"array": 3}`` stands for the file ``3.npy``, and ``{"float": "nan"}`` for a number that JSON lacks.
"""

import json
import math
import os
import zipfile
from typing import Any

import numpy as np

from pyontram import limits
from pyontram.atomic import replacing
from pyontram.errors import PyontramError

DOCUMENT = "model.json"
_LARGE_MEMBER = 2**30
"""Bytes from which a member is written in the zip64 form, since its size is not announced."""


def write(path: str | os.PathLike, document: dict[str, Any]) -> None:
    """Write the file whole, or leave what was there."""
    arrays: list[np.ndarray] = []
    text = json.dumps(_set_aside(document, arrays), allow_nan=False)
    if len(text) > limits.ARCHIVE_JSON_BYTES or sum(array.nbytes for array in arrays) > limits.ARCHIVE_BYTES:
        raise PyontramError("The model is larger than load() accepts. Use fewer members or a smaller backbone.")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(DOCUMENT, text, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=array.nbytes > _LARGE_MEMBER) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def _set_aside(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return the value as JSON can hold it, and add its arrays to the list."""
    match value:
        case np.ndarray():
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case dict():
            return {key: _set_aside(item, arrays) for key, item in value.items()}
        case list() | tuple():
            return [_set_aside(item, arrays) for item in value]
    return value


def read_json(archive: zipfile.ZipFile) -> Any:
    """Return the JSON as it stands, unless the file unpacks to more than the limits."""
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if sum(sizes.values()) > limits.ARCHIVE_BYTES or sizes[DOCUMENT] > limits.ARCHIVE_JSON_BYTES:
        raise PyontramError(f"{archive.filename!r} unpacks to more than a saved model may hold, so it is not read.")
    return json.loads(archive.read(DOCUMENT))


def with_arrays(document: Any, archive: zipfile.ZipFile) -> Any:
    """Return the JSON with the arrays and numbers that it stands for."""
    unread = set(archive.namelist())

    def filled(value: Any) -> Any:
        match value:
            case {"array": int(number)}:
                unread.remove(f"{number}.npy")  # an array that could be read twice would evade the limit on size
                return _read_array(archive, f"{number}.npy")
            case {"float": str(text)}:
                return float(text)
            case dict():
                return {key: filled(item) for key, item in value.items()}
            case list():
                return [filled(item) for item in value]
        return value

    return filled(document)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in "biuf":
            raise ValueError("an array does not hold numbers")
        # The header alone must not decide how much memory is taken.
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError("an array has the wrong size")
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
