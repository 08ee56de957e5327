"""Which rows are held out together."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from pyontram.core.rows import Rows
from pyontram.data.inputs import fingerprints, repeats
from pyontram.data.table import Table
from pyontram.errors import PyontramError
from pyontram.formula.parts import Parsed

FOLDS = 5
LEAST_ROWS = 20


def assign_folds(
    rows: Rows, folds: int, generator: np.random.Generator, groups: np.ndarray | None = None
) -> np.ndarray:
    """Return each row's fold: whole clusters if there are any, otherwise balanced on the outcome.

    ``groups``, from ``repeats.groups``, are kept whole too.
    """
    units = np.arange(len(rows)) if rows.cluster is None else pd.factorize(rows.cluster)[0]
    if rows.cluster is None and len(rows) < max(folds, LEAST_ROWS):
        raise _too_few(f"{max(folds, LEAST_ROWS)} complete rows", len(rows))
    if units.max() + 1 < folds:
        raise _too_few(f"{folds} clusters", units.max() + 1)
    units = units if groups is None else groups
    _, first, sizes = np.unique(units, return_index=True, return_counts=True)
    if (count := len(sizes)) < folds:
        raise _too_few(f"{folds} groups of rows that share no picture or text", count)
    order = generator.permutation(count)
    if rows.cluster is None:
        # Neighbours in this order go to different folds, which so agree in size and in outcome.
        order = order[np.lexsort((rows.response.point[first][order], -sizes[order]))]
    fold = np.empty(count, dtype=np.int64)
    fold[order] = generator.permuted(np.tile(np.arange(folds), (math.ceil(count / folds), 1)), axis=1).ravel()[:count]
    return fold[units]


def _too_few(needed: str, count: int) -> PyontramError:
    return PyontramError(
        f"Holding rows out needs at least {needed}, and there are {count}. Fit a classical model to all."
    )


def split_subjects(weights: np.ndarray, folds: int, generator: np.random.Generator) -> np.ndarray:
    """Give a fold to each subject that a row stands for; return the weights by fold, ``(folds, rows)``."""
    subjects = np.maximum(np.rint(weights), 1)
    return generator.multinomial(subjects.astype(np.int64), np.full(folds, 1 / folds)).T * (weights / subjects)


def training_folds(parsed: Parsed, table: Table, rows: Rows, members: int, seed: int) -> tuple[Table, Rows, np.ndarray]:
    """Return the table to train on, its rows and their folds.

    Rows with the same picture or text share a fold. Weighted rows with equal inputs divide that input's subjects by
    outcome, so a member that saw some of them would mispredict the rest. They are kept together or, in a full
    frequency table of numbers and factors, split by subject.
    """
    folds, generator = max(members, FOLDS), np.random.default_rng(seed)
    grouped, groups = rows, repeats.groups(parsed.texts, table, table.cluster)
    if table.weights is not None and table.cluster is None and groups is None:
        patterns = input_patterns(parsed, table)
        distinct = patterns.max() + 1
        if 4 * distinct <= len(table) or distinct < LEAST_ROWS:
            shares = split_subjects(table.weights, folds, generator)
            fold, row = np.nonzero(shares)
            if len(row) >= LEAST_ROWS and shares.any(axis=1).all():
                weights = shares[fold, row]
                return replace(table.take(row), weights=weights), replace(rows.take(row), weights=weights), fold
        elif distinct < len(table):
            grouped = replace(rows, cluster=patterns)
    return table, rows, assign_folds(grouped, folds, generator, groups)


def input_patterns(parsed: Parsed, table: Table) -> np.ndarray:
    """Number the distinct values of the networks' inputs."""
    values = table.columns | fingerprints.by_column(parsed.texts, table)
    columns = {name: values[name] for name in parsed.columns(parsed.inputs)}
    return pd.DataFrame(columns).groupby(list(columns), sort=False, observed=True).ngroup().to_numpy()
