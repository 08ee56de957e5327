"""A model bound to its data: reads and checks them once, then chooses the fitter."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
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
from pyontram.errors import PyontramError, listing, nearest, warn
from pyontram.fit import choice, findings
from pyontram.fit.classical.fit import coefficient_notes, estimate, without_empty_steps
from pyontram.fit.classical.fitter import Fitter
from pyontram.fit.classical.problem import Problem, coded
from pyontram.fit.estimate import Estimate
from pyontram.fit.posing import pose
from pyontram.fit.record import Fitted
from pyontram.formula.design import Design
from pyontram.formula.encoder import Encoder
from pyontram.formula.groups import Groups
from pyontram.formula.outcome import Continuous, Extent, Ordinal, Stepped
from pyontram.formula.training import Source
from pyontram.formula.weights import Weighting
from pyontram.inference.refits import Refits
from pyontram.neural.ensemble import Ensemble
from pyontram.neural.fit import fit_networks
from pyontram.neural.schedule import Settings
from pyontram.results import Results

COARSE_STEPS = 10
OPTIONS = ("weights", "weight_type", "cluster", "scale_shift", "inputs", "nets", "context")


class Model:
    """What the presets share. Each takes ``(formula, data, **options)`` and never changes the data.

    Keyword Args:
        weights: A column's name or an array.
        weight_type: ``"frequency"`` if a weight counts subjects, ``"sampling"`` if it undoes the design of a survey
            or a treatment's assignment. By default whole weights are frequencies, and fractional ones are not.
        cluster: A column's name, for cluster-robust standard errors and folds that keep clusters whole.
        scale_shift: Whether a scale term multiplies the shift too.
        inputs: ``{name: array}``: network inputs that are not in the frame, row for row.
        nets: ``{name: network}``: a ``torch.nn.Module``, a pretrained model's name or folder, a
            ``Pretrained`` or a ``Cnn``, in place of the default network.
        context: ``{name: value}``: functions or constants of your own for the formula.
    """

    def __init__(
        self,
        family: Family,
        formula: str,
        data: Any,
        options: dict[str, Any],
        recipe: Recipe | None,
        levels: Any = None,
    ) -> None:
        if unknown := [name for name in options if name not in OPTIONS]:
            raise PyontramError(f"{family.name} has no option {unknown[0]!r}.{nearest(unknown[0], OPTIONS)}")
        for name in ("inputs", "nets", "context"):
            if not isinstance(options.get(name, {}), Mapping | None):
                raise PyontramError(f"{name} must be a dict keyed by name, as {name}={{'img': ...}}.")
        self.family = replace(family, scale_shift=bool(options.get("scale_shift")))
        self.recipe, self.nets = recipe, dict(options.get("nets") or {})
        inputs, context = (dict(options.get(name) or {}) for name in ("inputs", "context"))
        weights, cluster, weight_type = (options.get(name) for name in ("weights", "cluster", "weight_type"))
        self._read(Source(formula, data, weights, cluster, inputs, context, weight_type), levels)

    def _read(self, source: Source, levels: Any, first: "Model | None" = None) -> None:
        """Read the data and settle the kind of h, which a refit takes from the ``first`` model."""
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

    def _continuous(self, outcome: Continuous, groups: Groups | None, first: "Model | None") -> Smooth | StepOptions:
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

    def fit(
        self,
        *,
        seed: int | None = None,
        device: str | torch.device | None = None,
        ensemble: int = 5,
        epochs: int | None = None,
        progress: bool = True,
        inference: bool = True,
        checkpoint: str | os.PathLike | None = None,
        distributed: bool = False,
    ) -> Results:
        """Fit the model. No argument is needed, and all but ``device`` concern networks only.

        Args:
            seed: Repeats a neural fit exactly on one machine. By default one is drawn, and the summary shows it.
            device: ``"cpu"`` or ``"cuda"``. By default networks use a GPU if there is one.
            ensemble: The number of members.
            epochs: The most passes over the data; by default chosen from the inputs and their number.
            progress: Whether to show a progress bar.
            inference: If false, train on the likelihood alone and report no standard errors.
            checkpoint: A file to which training is saved as it goes, and from which it resumes.
            distributed: Share each batch among the processes of ``torch.distributed``.
        """
        neural = bool(self.encoder.parsed.networks)
        target = _device(device, neural)
        settings = Settings(seed, target, ensemble, epochs, progress, inference, checkpoint, distributed)
        fitted = self.fitted(settings, warn)
        return Results(fitted, Refits(fitted, self, vars(settings)))

    def fitted(self, settings: Settings | None = None, tell: Callable[[str], None] = lambda note: None) -> Fitted:
        """Return the record of the fit, and ``tell`` each note as soon as it is known. Networks need ``settings``."""
        neural, sampling, unit = bool(self.encoder.parsed.networks), self.weighting.sampling, self.weighting.unit
        device = "cpu" if neural or settings is None else settings.device
        problem = pose(self.family, self.basis, self.rows, self.corners, sampling, device)
        encoder, notes = findings.without_collinear(self.encoder, problem)
        notes = self.notes + notes
        for note in notes:
            tell(note)
        later: list[str] = []
        networks = None
        if neural:
            assert settings is not None
            basis, result, networks = self._with_networks(problem, encoder, settings)
        else:
            result, later = estimate(problem, *problem.solve())
            basis, result = without_empty_steps(problem.basis, result)
        # Sampling weights were divided by their mean; the totals are reported for the weights as given.
        loglik, null_loglik = (problem.rescaled(value, unit) for value in (result.loglik, result.null_loglik))
        result = replace(result, loglik=loglik, null_loglik=null_loglik)
        later += coefficient_notes(result, encoder.names)
        for note in later:
            tell(note)
        sample, aliases = replace(self.sample, weight=unit * problem.weight), problem.location.aliases
        return Fitted(self.family, encoder, basis, result, sample, aliases, notes + later, networks, self.choice)

    def _with_networks(self, linear: Fitter, encoder: Encoder, settings: Settings) -> tuple[Basis, Estimate, Ensemble]:
        """Fit the networks, which see steps as the levels of an ordinal outcome."""
        assert isinstance(linear, Problem)
        basis, corners = linear.basis, linear.corners
        if isinstance(basis, Steps):
            if not linear.plain:
                basis = without_empty_steps(basis, estimate(linear, *linear.solve())[0])[0]
            assert isinstance(basis, Steps)
            encoder = replace(encoder, outcome=Stepped(**vars(encoder.outcome), steps=basis))
            rows = linear.rows.transform(partial(coded, basis))
            linear = Problem(self.family, Thresholds(basis.size), rows, corners, sampling=linear.sampling)
        result, networks = fit_networks(linear, encoder, self.tables.parts[0], corners, self.nets, settings)
        origin = replace(
            result.uncertainty.origin, fitter="networks", weights="sampling" if linear.sampling else "frequency"
        )
        if networks.inference and not len(result.coefficients):
            origin = replace(origin, estimator="information")
        return basis, replace(result, uncertainty=replace(result.uncertainty, origin=origin)), networks

    def coarse(self) -> "Model":
        """Return this model with a step h as an ordinal one, on a few steps that all strata share."""
        other = copy(self)
        other.encoder, other.basis = replace(self.encoder, groups=None), StepOptions(COARSE_STEPS)
        other._make_rows()
        steps = pose(self.family, other.basis, other.rows, other.corners, False).basis
        assert isinstance(steps, Steps)
        other.basis, other.rows = Thresholds(steps.size), other.rows.transform(partial(coded, steps))
        return other

    def with_source(self, source: Source) -> "Model":
        """Return the same kind of model, with the same kind of h, for another formula or other rows."""
        other = object.__new__(type(self))
        other.family, other.recipe, outcome = self.family, self.recipe, self.encoder.outcome
        other.nets = {}
        source = replace(source, weight_type=self.weighting.kind)
        other._read(source, outcome.levels if isinstance(outcome, Ordinal) else None, self)
        old, new = self.encoder.parsed, other.encoder.parsed
        # A term's label changes when its '.' is written out, so terms are matched by their inputs.
        labels = {frozenset(new.columns([*n.inputs, *n.texts])): n.label for n in new.networks}
        keys = {n.label: labels.get(frozenset(old.columns([*n.inputs, *n.texts]))) for n in old.networks}
        keys |= {name: name for name in new.columns(new.inputs)}
        other.nets = {keys[key]: net for key, net in self.nets.items() if keys.get(key)}
        return other


def _kinds(rows: Rows) -> Counter:
    return Counter(rows.response.kinds())


def _tally(rows: Rows) -> list[Tally]:
    return tally(rows.response, rows.weights)


def _device(device: str | torch.device | None, neural: bool) -> torch.device:
    if device is None:
        return torch.device("cuda" if neural and torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda"):
        raise PyontramError(
            f'device={device!r} is not supported, since the likelihood needs float64. Use "cpu" or "cuda".'
        )
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise PyontramError(f'device={device!r} was asked for, but torch finds no such GPU. Use device="cpu".')
    return chosen
