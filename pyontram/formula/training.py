"""From a formula and training data to checked tables and the encoder learnt from them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyontram.data import schema as schemas
from pyontram.data.partitions import DaskPartitions, Partitions, is_dask
from pyontram.data.table import Table, as_frame, tidy
from pyontram.errors import PyontramError, listing
from pyontram.formula import mistaken
from pyontram.formula.design import Design
from pyontram.formula.encoder import Encoder, open_ends
from pyontram.formula.evaluate import Evaluator
from pyontram.formula.outcome import Continuous, Ordinal
from pyontram.formula.parse import Parsed, clusters, parse


@dataclass(frozen=True)
class Sample:
    """How many rows were used and left out. ``kinds`` counts the kinds of observation."""

    used: int
    incomplete: int
    weightless: int
    missing: dict[str, int]
    weighted: bool
    cluster: str | None
    weight: float = 0.0
    kinds: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    """The data and the options that say how to read them."""

    formula: str
    data: Any
    weights: Any = None
    cluster: str | None = None
    inputs: Mapping[str, Any] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    weight_type: str | None = None

    def snapshot(self) -> "Source":
        """Return a source that later changes to the caller's frame do not reach, with the formula's cluster."""
        if not isinstance(self.formula, str):
            raise PyontramError("The first argument must be the formula, as text, and the second the data.")
        if self.cluster is not None and not isinstance(self.cluster, str):
            raise PyontramError("cluster must be the name of a column of the data.")
        # From pandas 3 a shallow copy is copy-on-write, and so costs nothing.
        deep = int(pd.__version__.partition(".")[0]) < 3
        data = self.data if is_dask(self.data) else as_frame(self.data).copy(deep=deep)
        named = set() if "cluster" in self.context else set(clusters(self.formula, map(str, data.columns)))
        named |= set() if self.cluster is None else {self.cluster}
        if len(named) > 1:
            raise PyontramError(f"A model has one cluster variable, not {listing(sorted(named))}. Keep the outermost.")
        return replace(self, data=data, cluster=next(iter(named), None))

    def take(self, rows: Any) -> "Source":
        """Return the source with only the rows at these positions."""
        weights = (
            self.weights if self.weights is None or isinstance(self.weights, str) else np.asarray(self.weights)[rows]
        )
        inputs = {name: _take(values, rows) for name, values in self.inputs.items()}
        return replace(self, data=self.data.iloc[rows], weights=weights, inputs=inputs)

    def read(
        self, outcome: Continuous | None, levels: Any = None, pooled: bool = False, strata: bool = True
    ) -> tuple[Encoder, Partitions[Table], Sample]:
        """Learn the encoder; without a continuous ``outcome``, the response is ordinal.

        Without ``strata`` their design is left empty, for a caller that treats them as groups.
        """
        columns = [str(name) for name in self.data.columns]
        weights = self.weights if isinstance(self.weights, str) else None
        reserved = tuple(name for name in (weights, self.cluster) if name is not None)
        parsed = parse(
            self.formula, tuple(dict.fromkeys([*columns, *self.inputs])), reserved, tuple(self.context), pooled
        )
        if is_dask(self.data) and (parsed.networks or self.inputs or not (self.weights is None or weights)):
            raise PyontramError("A Dask frame takes linear terms only, and weights by the name of a column.")
        names = list(dict.fromkeys([*parsed.outcomes, *parsed.predictors]))
        frames = self._frames({*names, *reserved})
        tables = frames.transform(partial(_tidy, names, self.weights, self.cluster, self.inputs, open_ends(parsed)))
        surveys = tables.collect(partial(_survey, parsed))
        sample = _count([counts for counts, _ in surveys], self.weights is not None, self.cluster)
        schema = schemas.merge([columns for counts, columns in surveys if counts[0]])
        mistaken.check_bare_columns(parsed, schema)
        if parsed.networks:
            mistaken.check_dot_inputs(parsed, schema, tables.parts[0])
        tables = tables.transform(partial(schemas.conform, schema=schema))
        tables = tables.held_if_small(cells=sample.used * (1 + len(names) + len(reserved)))
        evaluator = Evaluator(parsed, {}, self.context)
        for expression in (*parsed.roles.values(), *parsed.linear, *parsed.inputs):
            evaluator.learn(expression, tables, self.weight_type)
        largest = max(counts[0] for counts, _ in surveys)
        by_strata, shift, scale = (
            Design.learn(terms, evaluator, schema, tables, largest)
            for terms in (parsed.strata if strata else (), parsed.shift, parsed.scale)
        )
        encoder = Encoder(
            evaluator, schema, outcome or Ordinal.learn(evaluator, tables, levels), by_strata, shift, scale, weights
        )
        if repeated := [name for name, count in Counter(encoder.names).items() if count > 1]:
            raise PyontramError(f"Two coefficients would be called {listing(repeated)}. Rename a column or level.")
        return encoder, tables, sample

    def _frames(self, needed: set[str]) -> Partitions[Any]:
        if not is_dask(self.data):
            return Partitions([self.data])
        present = [name for name in self.data.columns if str(name) in needed]
        # Dask then reads only these from the files. If one is missing, its message will need the others' names.
        return DaskPartitions(list((self.data[present] if len(present) == len(needed) else self.data).to_delayed()))


def _take(values: Any, rows: Any) -> Any:
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.iloc[rows]
    return values[rows] if hasattr(values, "shape") else [values[row] for row in rows]


def _tidy(names: list[str], weights: Any, cluster: Any, inputs: Any, bounds: Any, frame: Any) -> Table:
    return tidy(as_frame(frame), names, weights, cluster, inputs, bounds)


def _survey(parsed: Parsed, table: Table) -> tuple[tuple[int, int, int, dict[str, int]], dict[str, schemas.Column]]:
    predictors = replace(table, columns={name: table.columns[name] for name in parsed.predictors})
    texts = parsed.columns(text for network in parsed.networks for text in network.texts)
    columns = schemas.describe(predictors, texts, parsed.columns(parsed.inputs))
    return (len(table), table.incomplete, table.weightless, table.missing), columns


def _count(parts: list[tuple[int, int, int, dict[str, int]]], weighted: bool, cluster: str | None) -> Sample:
    used, incomplete, weightless = map(sum, zip(*(part[:3] for part in parts)))
    missing = dict(sum((Counter(part[3]) for part in parts), Counter()))
    if not used:
        if missing:
            raise PyontramError(
                f"No row is complete: values are missing in {listing(missing)}. Drop a column or fill them."
            )
        raise PyontramError("Every weight is zero." if weightless else "The data have no rows. Check any filter.")
    return Sample(used, incomplete, weightless, missing, weighted, cluster)
