"""The solver's *working* parameters, on centred and perhaps whitened columns, and the user's *natural* ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyontram.core.bases.basis import Basis
from pyontram.core.matrix import Matrix
from pyontram.core.parameters import Layout
from pyontram.core.rows import Rows
from pyontram.fit.classical.coordinates import Coordinates
from pyontram.fit.classical.design import Design


@dataclass(frozen=True)
class Working:
    """The coordinates of the three designs. Those of the ``shift`` include its own intercept, if it has one.

    The conversions are linear, and act along an array's first axis.
    """

    layout: Layout
    basis: Basis
    strata: Coordinates
    shift: Coordinates
    scale: Coordinates

    @classmethod
    def of(cls, layout: Layout, basis: Basis, design: Design, pilot: Rows, centre_shift: bool) -> "Working":
        """Choose coordinates for rows that have the columns of the ``pilot``."""
        if layout.has_intercept:
            shift = Coordinates.of(pilot.shift, np.zeros(pilot.shift.width))
        else:
            shift = design.location.coordinates(pilot.shift, design.shift_in_location, centred=centre_shift)
        strata = design.location.coordinates(pilot.strata, design.kept["strata"])
        scale = design.spread.coordinates(pilot.scale, design.kept["scale"], centred=False)
        return cls(layout, basis, strata, shift, scale)

    def natural(self, working: np.ndarray) -> np.ndarray:
        """Convert all parameters. The reference block of θ gives back what it took up when columns were centred."""
        layout, natural = self.layout, working.copy(order="C")
        natural[layout.coefficients] = self.natural_coefficients(working[layout.coefficients])
        theta = layout.split(natural).theta  # a view
        theta[1:] = self.strata.natural(theta[1:])
        shift_at_centre = self.shift.origin(natural[layout.shift])
        theta[0] -= self.strata.origin(theta[1:]) + layout.shift_as_theta(self.basis.constant, shift_at_centre)
        return natural

    def natural_coefficients(self, working: np.ndarray) -> np.ndarray:
        """Convert the coefficients alone."""
        layout = self._coefficients
        return np.concatenate([self.shift.natural(working[layout.shift]), self.scale.natural(working[layout.gamma])])

    @cached_property
    def _coefficients(self) -> Layout:
        return self.layout.only_coefficients()

    def constraints(self, corners: np.ndarray | None) -> np.ndarray:
        """Return A such that Aθ ≥ 0 makes h monotone at the ``corners``, which are rows of the strata design.

        h is linear in those columns, so it is then monotone between the corners too. A network's h is monotone itself,
        and gets a weight of at least 0.
        """
        layout, blocks = self.layout, np.eye(1, self.layout.blocks)
        if corners is not None and layout.strata:
            blocks = np.column_stack([np.ones(len(corners)), self.strata.columns(Matrix.of(corners)).dense.numpy().T])
        of_theta = np.kron(blocks, self.basis.constraints())
        rules = np.zeros((len(of_theta), layout.size))
        rules[:, layout.theta] = of_theta
        return np.vstack([rules, layout.mask(layout.curve)]) if layout.has_curve else rules
