"""Which rows are held out together."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from pyontram.errors import PyontramError
from pyontram.formula.encoder import Encoder
from pyontram.formula.table import Table
from pyontram.rows import Rows

FOLDS = 5
LEAST_ROWS = 20


def assign_folds(rows: Rows, folds: int, generator: np.random.Generator) -> np.ndarray:
    """Return each row's fold: whole clusters if there are any, otherwise balanced on the outcome."""
    units = np.arange(len(rows)) if rows.cluster is None else pd.factorize(rows.cluster)[0]
    count = int(units.max()) + 1
    if count < max(folds, LEAST_ROWS if rows.cluster is None else 0):
        what = f"{max(folds, LEAST_ROWS)} complete rows" if rows.cluster is None else f"{folds} clusters"
        raise PyontramError(
            f"Holding rows out needs at least {what}, and there are {count}. Fit a classical model to all."
        )
    order = generator.permutation(count)
    if rows.cluster is None:
        order = order[np.argsort(rows.response.point[order], kind="stable")]
    fold = np.empty(count, dtype=np.int64)
    fold[order] = generator.permuted(np.tile(np.arange(folds), (-(-count // folds), 1)), axis=1).ravel()[:count]
    return fold[units]


def split_subjects(weights: np.ndarray, folds: int, generator: np.random.Generator) -> np.ndarray:
    """Give a fold to each subject that a row stands for; return the weights by fold, ``(folds, rows)``."""
    subjects = np.maximum(np.rint(weights), 1)
    return generator.multinomial(subjects.astype(np.int64), np.full(folds, 1 / folds)).T * (weights / subjects)


def training_folds(encoder: Encoder, table: Table, members: int, seed: int) -> tuple[Table, Rows, np.ndarray]:
    """Return the table to train on, its rows and their folds.

    Weighted rows with equal inputs divide that input's subjects by outcome, so a member that saw some of them
    would mispredict the rest. They are kept together or, in a full frequency table, split by subject.
    """
    folds, generator, rows = max(members, FOLDS), np.random.default_rng(seed), encoder.rows(table)
    grouped = rows
    if table.weights is not None and table.cluster is None:
        patterns = _patterns(encoder, table)
        distinct = patterns.max() + 1
        if 4 * distinct <= len(table) or distinct < LEAST_ROWS:
            shares = split_subjects(table.weights, folds, generator)
            fold, row = np.nonzero(shares)
            if len(row) >= LEAST_ROWS and shares.any(axis=1).all():
                weights = shares[fold, row]
                return replace(table.take(row), weights=weights), replace(rows.take(row), weights=weights), fold
        elif distinct < len(table):
            grouped = replace(rows, cluster=patterns)
    return table, rows, assign_folds(grouped, folds, generator)


def _patterns(encoder: Encoder, table: Table) -> np.ndarray:
    """Number the distinct values of the networks' inputs."""
    columns = {name: table.columns[name] for name in encoder.parsed.columns(encoder.parsed.inputs)}
    for name in (name for name in columns if table.kinds[name] == "objects"):
        cells = (cell.tobytes() if hasattr(cell, "tobytes") else repr(cell).encode() for cell in columns[name])
        columns[name] = [hashlib.sha256(cell).hexdigest() for cell in cells]
    return pd.DataFrame(columns).groupby(list(columns), sort=False, observed=True).ngroup().to_numpy()
