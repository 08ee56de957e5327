"""Borrow torch's global generators, from which layers, dropout and users' own modules draw."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_IN_USE = threading.RLock()


@contextmanager
def borrowed(device: torch.device | None = None) -> Iterator[None]:
    """Use the generators of the CPU and of ``device``, one thread at a time, and leave them as they were."""
    with _IN_USE, torch.random.fork_rng(devices=[device] if device is not None and device.type == "cuda" else []):
        yield


@contextmanager
def seeded(seed: int, stream: int, device: torch.device) -> Iterator[None]:
    """Borrow the generators, and start them on one of the independent streams of a seed."""
    value = int(np.random.SeedSequence([seed, stream]).generate_state(1)[0])
    with borrowed(device):
        torch.default_generator.manual_seed(value)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(value)
        yield
