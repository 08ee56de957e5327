"""Writing a file so that it is either whole or untouched."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pyontram.errors import PyontramError


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """Yield a file beside ``path`` that takes its place once the block has ended without an error."""
    target = Path(path).resolve()
    partial = target.parent / f".{secrets.token_hex(8)}.partial"
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise PyontramError(f"Cannot write {os.fspath(path)!r}: {error.strerror}. Choose another path.") from error
    finally:
        if partial.exists():
            partial.unlink()
