"""Which coefficients the data determine at a maximum, and what is left where some are infinite or without information.

Under separation the likelihood rises for ever in some direction (Albert and Anderson 1984). If the reference level is
separated, all the other levels' coefficients run off together, and their differences are finite. A combination cᵀb is
estimable if c is orthogonal to every direction in which the likelihood is flat.
"""

from typing import NamedTuple

import numpy as np
import torch

from pyontram.fit.classical.fitter import Fitter
from pyontram.optimize.information import Banded, invert
from pyontram.optimize.newton import Maximum

TIGHT = 1e-8
"""A constraint holds with equality if it is met by less than this share of the largest parameter of h."""
UNINFORMED = 1e-6
"""A coefficient has no information if this share of its squared length lies in directions without any."""
DRIFTS = 1e-5
"""A parameter runs off to infinity if it moves by this share of the drift's largest move."""
FLAT = 1e-7
"""The information per subject, on standardised columns, below which a direction counts as flat."""
UNMOVED = 1e-4
"""A coefficient that the flat directions, of length 1, move by less than this is not part of them."""


class InverseInformation(NamedTuple):
    """The model's covariance of the working parameters.

    Attributes:
        rows: All rows of the inverse or, if the information is banded, those of the coefficients.
        uninformed: Which coefficients have no information.
        merged_ties: Whether tied parameters of h had to be treated as one, which users are told.
    """

    rows: np.ndarray
    uninformed: np.ndarray
    merged_ties: bool


def inverse_information(problem: Fitter, found: Maximum) -> InverseInformation:
    """Invert the information in the free parameters. An empty step is always taken as no parameter of its own."""
    information, layout, free = found.evaluation.information, problem.layout, problem.newton.free
    if isinstance(information, Banded):
        _, slopes, schur = information.eliminate()
        inverse, null, _ = invert(schur)
        with_h = (torch.from_numpy(inverse) @ torch.from_numpy(slopes).T).numpy()
        return InverseInformation(np.hstack([-with_h, inverse]), (null**2).sum(axis=1) > UNINFORMED, False)
    constraints, steps = problem.newton.constraints, problem.basis.step_options is not None
    tight = np.abs(constraints @ found.point) < TIGHT * np.abs(found.point[layout.h]).max(initial=0)
    inverse, in_null = np.zeros_like(information), np.zeros(layout.size)
    inverse[np.ix_(free, free)], null, merged = invert(
        information[np.ix_(free, free)], constraints[tight][:, free], restrict=steps
    )
    in_null[free] = (null**2).sum(axis=1)
    return InverseInformation(inverse, in_null[layout.coefficients] > UNINFORMED, merged and not steps)


def separated(problem: Fitter, found: Maximum) -> np.ndarray:
    """Return which coefficients run off to infinity."""
    layout = problem.layout
    if found.drift is None:
        return np.zeros(layout.count(layout.coefficients), bool)
    deviations = problem.design.deviations(layout.has_intercept)
    moves = np.abs(problem.natural_coefficients(found.drift[layout.coefficients])) * deviations
    largest = max(moves.max(initial=0), np.abs(found.drift[layout.h]).max(initial=0))
    return (moves > DRIFTS * largest) | inverse_information(problem, found).uninformed


def flat_directions(problem: Fitter, found: Maximum, unknown: np.ndarray) -> np.ndarray:
    """Return, as rows, the flat directions among the user's coefficients that are ``unknown``."""
    working = _profiled(problem, found.evaluation.information) / problem.weight
    to_working = np.linalg.inv(problem.natural_coefficients(np.eye(len(working))))
    information = (to_working.T @ working @ to_working)[np.ix_(unknown, unknown)]
    deviations = problem.design.deviations(problem.layout.has_intercept)[unknown]
    sizes, axes = np.linalg.eigh(information / np.outer(deviations, deviations))
    axes = axes[:, sizes < FLAT]
    # A coefficient that no flat direction moves is unknown for another reason, and so stays unknown.
    axes = np.hstack([axes, np.eye(len(axes))[:, np.linalg.norm(axes, axis=1) < UNMOVED]])
    directions = np.zeros((axes.shape[1], len(unknown)))
    directions[:, unknown] = axes.T / deviations
    return directions


def _profiled(problem: Fitter, information: np.ndarray | Banded) -> np.ndarray:
    """Return the information on the coefficients that is left when h is estimated."""
    if isinstance(information, Banded):
        return information.eliminate().schur
    coefficients, h = problem.layout.coefficients, np.flatnonzero(problem.newton.free[problem.layout.h])
    border = information[h, coefficients]
    return information[coefficients, coefficients] - border.T @ invert(information[np.ix_(h, h)]).matrix @ border
