"""β and its covariance beside networks."""

from dataclasses import replace

import numpy as np

from pyontram.matrix import Matrix
from pyontram.neural.calibration import Trained


def refit(trained: Trained) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    learnt, rows = trained.learnt, trained.rows
    nuisance = np.column_stack([learnt.effects.sum(2).mean(0), learnt.means.sum(2).mean(0)])
    curves = None if learnt.curves is None else learnt.curves.mean(0)
    problem = trained.problem(replace(rows, shift=rows.shift.beside(Matrix.of(nuisance)), curves=curves))
    found = problem.solve()[0]
    _, _, shift, gamma, _ = problem.split(found.point)
    covariance = problem.covariance(found, rows.cluster is not None).coefficients
    p = rows.shift.width
    keep = np.r_[:p, len(covariance) - len(gamma) : len(covariance)]
    return (
        np.append(shift[:p], gamma),
        covariance[np.ix_(keep, keep)],
        problem.drifting(found)[keep],
        np.zeros(p),
    )
