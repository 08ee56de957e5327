"""Writing a file so that it is either whole or untouched."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pyontram.errors import PyontramError


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """Yield a file beside ``path`` that takes its place once the block has ended without an error.

    It gets the permissions of the file that it replaces.
    """
    target = Path(path).resolve()
    partial = target.parent / f".{secrets.token_hex(8)}.partial"
    try:
        # Whoever opens the file while it is empty can read it later, so it starts no more open than the old one.
        mode = target.stat().st_mode & 0o666 if target.exists() else 0o666
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_access(target, partial)
        partial.replace(target)
    except OSError as error:
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Check the folder"
        kept = " The file that was there is unchanged." * os.path.isfile(target)
        raise PyontramError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror}.{kept} {remedy}, or choose another path."
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


def _copy_access(old: Path, new: Path) -> None:
    """Copy the mode and the group, since the mode says what that group may do."""
    shutil.copymode(old, new)
    if old.stat().st_gid != new.stat().st_gid:
        try:
            os.chown(new, -1, old.stat().st_gid)
        except PermissionError:
            new.chmod(new.stat().st_mode & ~0o070)
