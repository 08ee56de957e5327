"""All that a fit learnt about its data's form, replayed on any later frame."""

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyontram import limits
from pyontram.core.matrix import Matrix
from pyontram.core.rows import Rows
from pyontram.data.partitions import Partitions
from pyontram.data.schema import Column, conform
from pyontram.data.table import Table, tidy
from pyontram.errors import PyontramError, listing
from pyontram.formula import syntax
from pyontram.formula.design import Design
from pyontram.formula.evaluate import Evaluator
from pyontram.formula.groups import Groups
from pyontram.formula.outcome import Continuous, Ordinal
from pyontram.formula.parse import Parsed


@dataclass(frozen=True)
class Encoder:
    """``schema`` covers the predictors; ``weights`` is the name of the weights' column, if they had one.

    With ``groups`` each stratum has steps of its own, and the ``strata`` design is empty.
    """

    evaluator: Evaluator
    schema: dict[str, Column]
    outcome: Ordinal | Continuous
    strata: Design
    shift: Design
    scale: Design
    weights: str | None = None
    groups: Groups | None = None

    @property
    def parsed(self) -> Parsed:
        return self.evaluator.parsed

    @property
    def names(self) -> list[str]:
        """The names of β, then of γ."""
        return self.shift.names + [f"scl_{name}" for name in self.scale.names]

    def table(
        self,
        frame: pd.DataFrame,
        inputs: Mapping[str, Any] | None = None,
        outcome: bool = False,
        weights: Any = None,
        cluster: str | None = None,
    ) -> Table:
        """Return the complete rows of new data, with the ``outcome``'s columns if asked."""
        parsed = self.parsed
        names = dict.fromkeys([*(parsed.outcomes if outcome else ()), *parsed.predictors])
        return conform(tidy(frame, names, weights, cluster, inputs, open_ends(parsed) if outcome else ()), self.schema)

    def offset(self, table: Table) -> np.ndarray | None:
        offsets = [self.evaluator.numbers(expression, table) for expression in self.parsed.offsets]
        return np.sum(offsets, axis=0) if offsets else None

    def stratum(self, table: Table) -> np.ndarray | None:
        return None if self.groups is None else self.groups.numbers(self.evaluator, table)

    def rows(self, table: Table) -> Rows:
        strata, shift, scale = (design.build(self.evaluator, table) for design in (self.strata, self.shift, self.scale))
        response = self.outcome.read(self.evaluator, table)
        return Rows(
            response,
            Matrix.of(strata.toarray()),
            shift,
            scale,
            self.offset(table),
            table.weights,
            table.cluster,
            stratum=self.stratum(table),
        )

    def corners(self, tables: Partitions[Table]) -> np.ndarray | None:
        """Return the strata design at all combinations of levels, and of numeric variables' extremes."""
        expressions = {factor for term in self.parsed.strata for factor in term}
        if not self.parsed.columns(expressions):
            return None
        # strata(a, b) has a level only for the combinations that occur, so its axis is those levels.
        codings = (coding for block in self.strata.blocks for coding in block.codings)
        crossed = {c.expression: c.levels for c in codings if c.levels and c.expression.startswith("strata(")}
        expressions -= crossed.keys()
        names = self.parsed.columns(sorted(expressions))
        # A transform of a number need not take its extremes where the number does.
        transformed = self.parsed.columns(e for e in expressions if self.parsed.column(e) is None)
        as_factor = self.parsed.columns(name for e in expressions for name in syntax.factor_names(e))
        axes: dict[str, Any] = dict(crossed)
        for name in names:
            if self.schema[name].levels:
                axes[name] = self.schema[name].levels
                continue
            values = np.unique(np.concatenate(tables.collect(_Distinct(name))))
            count = len(values) if name in as_factor else min(len(values), 50 if name in transformed else 2)
            axes[name] = values[np.linspace(0, len(values) - 1, count).round().astype(int)]
        if (count := math.prod(map(len, axes.values()))) > limits.STRATA_CORNERS:
            labels = [*map(self.parsed.label, crossed), *names]
            raise PyontramError(
                f"The strata {listing(labels)} have {count:,} combinations, past the limit of "
                f"{limits.STRATA_CORNERS:,}. Use fewer strata."
            )
        grid = pd.DataFrame(itertools.product(*axes.values()), columns=list(axes))
        given = {expression: grid[expression].to_numpy() for expression in crossed}
        design = self.strata.build(self.evaluator, conform(tidy(grid, names), self.schema), given=given)
        return np.unique(design.toarray(), axis=0)


@dataclass(frozen=True)
class _Distinct:
    name: str

    def __call__(self, table: Table) -> np.ndarray:
        return np.unique(table.columns[self.name])


def open_ends(parsed: Parsed) -> Collection[str]:
    """Return the columns in which a missing value is an open end of an interval."""
    ends = parsed.columns(parsed.roles[role] for role in ("lower", "upper") if role in parsed.roles)
    return ends if len(ends) > 1 else ()
