"""The rows of the strata design at which h must be monotone.

h(y | s) is linear in the design's row s. If it is monotone at the corners, it is so everywhere between them.
"""

import itertools
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyontram import limits
from pyontram.data.partitions import Partitions
from pyontram.data.schema import Column, conform
from pyontram.data.table import Table, tidy
from pyontram.errors import PyontramError, listing
from pyontram.formula import syntax
from pyontram.formula.design import Design
from pyontram.formula.evaluate import Evaluator

TRANSFORMED_POINTS = 50
"""How many values of a number are taken under a transform, which need not have its extremes where the number does."""


def corners_of(
    strata: Design, evaluator: Evaluator, schema: Mapping[str, Column], tables: Partitions[Table]
) -> np.ndarray | None:
    """Return the design at all combinations of levels and of numbers' extremes, ``(corners, strata columns)``."""
    parsed = evaluator.parsed
    expressions = {factor for term in parsed.strata for factor in term}
    if not parsed.columns(expressions):
        return None
    # strata(a, b) has a level only for the combinations that occur, so its axis is those levels.
    codings = (coding for block in strata.blocks for coding in block.codings)
    crossed = {c.expression: c.levels for c in codings if c.levels and c.expression.startswith("strata(")}
    expressions -= crossed.keys()
    names = parsed.columns(sorted(expressions))
    transformed = parsed.columns(e for e in expressions if parsed.column(e) is None)
    as_factor = parsed.columns(name for e in expressions for name in syntax.factor_names(e))
    axes: dict[str, Any] = dict(crossed)
    for name in names:
        if schema[name].levels:
            axes[name] = schema[name].levels
            continue
        values = np.unique(np.concatenate(tables.collect(partial(_distinct, name))))
        points = TRANSFORMED_POINTS if name in transformed else 2
        count = len(values) if name in as_factor else min(len(values), points)
        axes[name] = values[np.linspace(0, len(values) - 1, count).round().astype(int)]
    if (count := math.prod(map(len, axes.values()))) > limits.STRATA_CORNERS:
        labels = [*map(parsed.label, crossed), *names]
        raise PyontramError(
            f"The strata {listing(labels)} have {count:,} combinations, past the limit of "
            f"{limits.STRATA_CORNERS:,}. Use fewer strata."
        )
    grid = pd.DataFrame(itertools.product(*axes.values()), columns=list(axes))
    given = {expression: grid[expression].to_numpy() for expression in crossed}
    return np.unique(strata.build(evaluator, conform(tidy(grid, names), schema), given=given).toarray(), axis=0)


def _distinct(name: str, table: Table) -> np.ndarray:
    return np.unique(table.columns[name])
