"""The state of a training run on disk, as tensors and plain values only."""

import os
import pickle
from pathlib import Path
from typing import Any

import torch

from pyontram.atomic import replacing
from pyontram.errors import PyontramError


def write(path: str | os.PathLike, state: dict[str, Any]) -> None:
    with replacing(path) as file:
        torch.save(state, file)


def read(path: str | os.PathLike | None) -> dict[str, Any] | None:
    """Return the saved state, or ``None`` if there is no file yet."""
    if path is None or not Path(path).exists():
        return None
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        if isinstance(state, dict) and {"seed", "fingerprint"} <= state.keys():
            return state
    except (OSError, RuntimeError, EOFError, KeyError, IndexError, pickle.UnpicklingError):
        pass
    raise PyontramError(f"{os.fspath(path)!r} exists and is not a checkpoint. Give checkpoint= another path.")
