"""Which likelihood serves a kind of h."""

import numpy as np
import torch

from pyontram.bases.steps import StepOptions, Steps
from pyontram.classical.fitter import Fitter
from pyontram.classical.problem import Problem
from pyontram.distribution import Basis
from pyontram.family import Family
from pyontram.partial.problem import PartialProblem
from pyontram.partitions import Partitions
from pyontram.rows import Rows


def pose(
    family: Family,
    basis: Basis | StepOptions,
    rows: Partitions[Rows],
    corners: np.ndarray | None,
    sampling: bool,
    device: torch.device | str = "cpu",
) -> Fitter:
    """Return the problem of fitting these rows. Steps are found afresh from them."""
    basis = basis.options if isinstance(basis, Steps) else basis
    if isinstance(basis, StepOptions) and basis.ties is not None:
        return PartialProblem(family, basis, rows, sampling)
    return Problem(family, basis, rows, corners, device, sampling=sampling)
