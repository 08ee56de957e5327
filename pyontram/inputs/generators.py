"""Borrow torch's global generators, from which layers, dropout and users' own modules draw."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_IN_USE = threading.RLock()


@contextmanager
def borrowed(device: torch.device | None = None) -> Iterator[None]:
    """Use the generators of the CPU and of ``device``, one thread at a time, and leave them as they were."""
    with _IN_USE, torch.random.fork_rng(devices=[device] if device is not None and device.type == "cuda" else []):
        yield
