"""The way from NumPy into torch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def tensor(values: Any) -> Tensor:
    """Copy to float64, so that torch never holds a view of the user's data."""
    return torch.from_numpy(np.array(values, dtype=np.float64, order="C"))
