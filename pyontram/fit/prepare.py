"""From a formula and a frame to checked rows and a basis of h: all that a fitter needs."""

from collections import Counter
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from pyontram import limits
from pyontram.core.bases.marginal import Marginal, Tally, tally
from pyontram.core.bases.recipe import Recipe
from pyontram.core.bases.smooth import Reach, Smooth
from pyontram.core.bases.steps import StepOptions, Steps
from pyontram.core.bases.thresholds import Thresholds
from pyontram.core.distribution import Basis
from pyontram.core.family import Family
from pyontram.core.rows import Rows
from pyontram.data.partitions import Partitions
from pyontram.errors import PyontramError, listing
from pyontram.fit import choice, findings
from pyontram.fit.classical.fitter import Fitter
from pyontram.fit.classical.problem import coded
from pyontram.fit.posing import pose
from pyontram.formula.design import Design
from pyontram.formula.groups import Groups
from pyontram.formula.outcome import Continuous, Extent, Ordinal
from pyontram.formula.training import Source
from pyontram.formula.weights import Weighting

COARSE_STEPS = 10


class Prepared:
    """A model's training data, read and checked once.

    Attributes:
        source: The formula and the data as given.
        tables: The complete rows, as checked columns.
        rows: The same rows as a response and matrices, with the columns that a fit will drop as collinear.
        basis: The basis of h or, for steps, the options by which a fitter finds them.
        corners: The rows of the strata design at which h must be monotone.
        notes: What is amiss in the data, but allows a fit.
        choice: Why ``baseline="auto"`` took this kind of h.
    """

    def __init__(
        self,
        family: Family,
        recipe: Recipe | None,
        source: Source,
        levels: Any,
        nets: dict[str, Any],
        first: "Prepared | None" = None,
    ) -> None:
        """Read the data and settle the kind of h, which a refit takes from the ``first`` fit."""
        self.family, self.recipe, self.nets = family, recipe, nets
        outcome = None if self.recipe is None else Continuous(bool(self.recipe.log_first))
        self.source = source = source.snapshot()
        self.encoder, self.tables, self.sample = source.read(outcome, levels, self.family.classifier, strata=False)
        self.weighting = Weighting.learn(self.tables, self.encoder.parsed, self.sample.weighted, source.weight_type)
        self.tables = self.tables.transform(self.weighting.rescale)
        if self.nets and not self.encoder.parsed.networks:
            raise PyontramError(f"nets names {listing(self.nets)}, but the formula has no cs() or ci() term.")
        self.notes, self.choice = findings.missing_inputs(self.encoder, source, self.sample), ""
        groups = Groups.learn(self.encoder.evaluator, self.tables)
        self.basis: Basis | StepOptions
        if isinstance(self.encoder.outcome, Ordinal):
            self.basis = self._thresholds(self.encoder.outcome)
        else:
            self.basis = self._continuous(self.encoder.outcome, groups, first)
        if groups is not None and not (isinstance(self.basis, StepOptions) and self.basis.ties):
            events = findings.events_by_stratum(groups, self.encoder, self.tables)
            if isinstance(self.basis, Smooth):
                self.notes += findings.eventless_strata(groups, self.encoder, events)
            self.notes += findings.small_strata(self.encoder, events)
        self._make_rows()

    def _make_rows(self) -> None:
        """Give the strata their design, unless each has steps of its own, and build the rows."""
        encoder, self.corners = self.encoder, None
        if encoder.parsed.strata and encoder.groups is None:
            rows = max(self.tables.collect(len))
            design = Design.learn(encoder.parsed.strata, encoder.evaluator, encoder.schema, self.tables, rows)
            self.encoder = encoder = replace(encoder, strata=design)
            self.corners = encoder.corners(self.tables)
        strata = ", ".join(map(encoder.parsed.term_label, encoder.parsed.strata))
        cells = (1 + len(encoder.strata.kept)) * (self.basis.size if isinstance(self.basis, Smooth) else 2)
        size = 16 * cells * self.sample.used / len(self.tables.parts)
        limits.check_bytes(size, f"h{f' by {strata}' * bool(strata)}")
        self.rows = self.tables.transform(encoder.rows)

    def _outcomes(self) -> Partitions[Rows]:
        """Return the rows without their predictors, and count their kinds."""
        outcomes = self.tables.transform(partial(choice.outcome_rows, self.encoder))
        self.sample = replace(self.sample, kinds=dict(sum(outcomes.collect(_kinds), Counter())))
        return outcomes

    def _thresholds(self, outcome: Ordinal) -> Thresholds:
        self._outcomes()
        if outcome.unobserved:
            self.notes.append(
                f"No row has the level {listing(outcome.unobserved)} of {self.encoder.parsed.response}. It gets no "
                "threshold and a predicted probability of 0; merge it with a neighbour if that is not intended."
            )
        return Thresholds(len(outcome.observed) - 1)

    def _continuous(self, outcome: Continuous, groups: Groups | None, first: "Prepared | None") -> Smooth | StepOptions:
        assert self.recipe is not None
        parsed, extent = self.encoder.parsed, Extent.of(outcome, self.encoder.evaluator, self.tables)
        # Rows that are left-censored at 0 lie below it, as in a Tobit model.
        time = parsed.form in ("right", "left", "interval") and extent.least >= 0 and not extent.below_zero
        outcome = replace(outcome, time=time)
        self.encoder = replace(self.encoder, outcome=outcome)
        outcomes = self._outcomes()
        kinds = Counter(self.sample.kinds)
        if self.sample.used in (kinds["right-censored"], kinds["left-censored"]):
            raise PyontramError(
                f"Every row of {parsed.response} is censored, so there are no events to estimate from. "
                "Check that the event indicator is 1 for an event."
            )
        if extent.least == extent.most and kinds["exact"] == self.sample.used and self.recipe.fixed_slope is None:
            raise PyontramError(
                f"{parsed.response} has only one distinct value, so its distribution cannot be estimated. Check the "
                "column, or use more rows."
            )
        survival = parsed.form != "plain" or "entry" in parsed.roles
        marginal = Marginal(outcomes.collect(_tally), self.sample.used, survival)
        steps = self.recipe.baseline == "steps"
        if first is not None:
            steps, self.choice = isinstance(first.basis, StepOptions), first.choice
        elif self.recipe.baseline == "auto":
            steps, self.choice = choice.choose(self.family, self.recipe, self.encoder, groups, self.tables, marginal)
        if steps:
            if groups is not None and not parsed.networks and (first is None or first.encoder.groups is not None):
                self.encoder = replace(self.encoder, groups=groups)
            options = choice.step_options(self.family, self.recipe, self.encoder, self.sample, self.tables.lazy)
            if first is not None and isinstance(first.basis, StepOptions):
                return replace(first.basis, strata=options.strata)
            return options
        basis = self.recipe.build(marginal, parsed.response)
        if basis.inner is not None and marginal.crowded(len(basis.inner.coefficients) - 1):
            self.notes.append(
                f"Nearly all values of {parsed.response} lie in a sliver of its range, which the smooth h cannot "
                'resolve, so the coefficients may be far off. Look for an outlier, or pass baseline="steps".'
            )
        self.encoder = replace(self.encoder, outcome=replace(outcome, starts_at_zero=time))
        return replace(basis, reach=Reach(0.0 if time else -np.inf, extent.most, extent.open_above))

    def problem(self, device: torch.device | str = "cpu") -> Fitter:
        """Return the problem of fitting all terms but the networks. It has the same coordinates every time."""
        return pose(self.family, self.basis, self.rows, self.corners, self.weighting.sampling, device)

    def coarse(self) -> "Prepared":
        """Return this model with a step h as an ordinal one, on a few steps that all strata share."""
        other = copy(self)
        other.encoder, other.basis = replace(self.encoder, groups=None), StepOptions(COARSE_STEPS)
        other._make_rows()
        steps = pose(self.family, other.basis, other.rows, other.corners, False).basis
        assert isinstance(steps, Steps)
        other.basis, other.rows = Thresholds(steps.size), other.rows.transform(partial(coded, steps))
        return other

    def with_source(self, source: Source) -> "Prepared":
        """Return the same kind of model, with the same kind of h, for another formula or other rows."""
        outcome = self.encoder.outcome
        levels = outcome.levels if isinstance(outcome, Ordinal) else None
        other = Prepared(self.family, self.recipe, replace(source, weight_type=self.weighting.kind), levels, {}, self)
        old, new = self.encoder.parsed, other.encoder.parsed
        # A term's label changes when its '.' is written out, so terms are matched by their inputs.
        labels = {frozenset(new.columns([*n.inputs, *n.texts])): n.label for n in new.networks}
        keys = {n.label: labels.get(frozenset(old.columns([*n.inputs, *n.texts]))) for n in old.networks}
        keys |= {name: name for name in new.columns(new.inputs)}
        other.nets = {new_key: net for key, net in self.nets.items() if (new_key := keys.get(key))}
        return other


def _kinds(rows: Rows) -> Counter:
    return Counter(rows.response.kinds())


def _tally(rows: Rows) -> list[Tally]:
    return tally(rows.response, rows.weights)
