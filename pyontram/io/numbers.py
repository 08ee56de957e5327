"""Numbers as they are written in text: with a decimal point or comma, and perhaps with thousands set apart."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MARKS = ".,"


def readings(written: pa.Array, marks: str) -> dict[str, np.ndarray]:
    """Return the numbers under each decimal mark that makes a number of every cell. A null cell gives NaN.

    >>> readings(pa.array(["1.500", "12"]), MARKS)
    {'.': array([ 1.5, 12. ]), ',': array([1500.,   12.])}
    >>> readings(pa.array(["1.500,5", None]), MARKS)
    {',': array([1500.5,    nan])}
    """
    found = {mark: _read(written, mark) for mark in marks}
    return {mark: values.to_numpy(zero_copy_only=False) for mark, values in found.items() if values is not None}


def _read(written: pa.Array, mark: str) -> pa.Array | None:
    parts = written[:100], written  # the first cells mostly settle the matter
    if mark == "." or not any(pc.any(pc.match_substring(part, ".")).as_py() for part in parts):
        with suppress(pa.ArrowInvalid):
            return [part.cast(pa.float64()) for part in parts][-1]
    group = "[" + MARKS.replace(mark, "") + " '’\u00a0\u202f]"
    digits, point = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)", re.escape(mark)
    number = rf"^[-+−]?(?:(?:{digits}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|[iI]nf)$"
    if not all(pc.all(pc.match_substring_regex(part, number), min_count=0).as_py() for part in parts):
        return None
    plain = pc.replace_substring(pc.replace_substring_regex(written, group, ""), mark, ".")
    return pc.replace_substring(plain, "−", "-").cast(pa.float64())
