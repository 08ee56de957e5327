"""A model bound to its data: reads and checks them once, then chooses the fitter."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from pyontram import findings, limits
from pyontram.bases.marginal import Marginal, Tally, tally
from pyontram.bases.recipe import Recipe
from pyontram.bases.thresholds import Thresholds
from pyontram.classical.fit import coefficient_notes, estimate
from pyontram.classical.problem import Problem
from pyontram.distribution import Basis
from pyontram.errors import PyontramError, listing, nearest, warn
from pyontram.family import Family
from pyontram.fitted import Fitted
from pyontram.formula.outcome import Continuous, Ordinal
from pyontram.formula.training import Source
from pyontram.formula.weights import Weighting
from pyontram.inference.refits import Refits
from pyontram.neural.fit import fit_networks
from pyontram.neural.schedule import Settings
from pyontram.results import Results
from pyontram.rows import Rows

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

    def _read(self, source: Source, levels: Any) -> None:
        outcome = None if self.recipe is None else Continuous(bool(self.recipe.log_first))
        self.source = source = source.snapshot()
        self.encoder, self.tables, sample = source.read(outcome, levels, pooled=self.family.baseline)
        self.weighting = Weighting.learn(self.tables, self.encoder.parsed, sample.weighted, source.weight_type)
        self.tables = self.tables.transform(self.weighting.rescale)
        if self.nets and not self.encoder.parsed.networks:
            raise PyontramError(f"nets names {listing(self.nets)}, but the formula has no cs() or ci() term.")
        strata = ", ".join(map(self.encoder.parsed.term_label, self.encoder.parsed.strata))
        cells = (1 + len(self.encoder.strata.kept)) * (2 if self.recipe is None else 1 + self.recipe.order)
        limits.check_bytes(16 * cells * sample.used / len(self.tables.parts), f"h{f' by {strata}' * bool(strata)}")
        self.corners = self.encoder.corners(self.tables)
        self.rows = self.tables.transform(self.encoder.rows)
        kinds = sum(self.rows.collect(_kinds), Counter())
        self.sample = replace(sample, kinds=dict(kinds))
        self.notes = findings.missing_inputs(self.encoder, source, sample)
        self.basis = self._basis(kinds)

    def _basis(self, kinds: Counter) -> Basis:
        outcome, parsed = self.encoder.outcome, self.encoder.parsed
        if isinstance(outcome, Ordinal):
            if outcome.unobserved:
                self.notes.append(
                    f"No row has the level {listing(outcome.unobserved)} of {parsed.response}. It gets no "
                    "threshold and a predicted probability of 0; merge it with a neighbour if that is not intended."
                )
            return Thresholds(len(outcome.observed) - 1)
        assert self.recipe is not None
        if self.sample.used in (kinds["right-censored"], kinds["left-censored"]):
            raise PyontramError(
                f"Every row of {parsed.response} is censored, so there are no events to estimate from. "
                "Check that the event indicator is 1 for an event."
            )
        survival = parsed.form != "plain" or "entry" in parsed.roles
        marginal = Marginal(self.rows.collect(_tally), self.sample.used, survival)
        if parsed.form in ("right", "interval") and marginal.range[0] > 0:
            self.encoder = replace(self.encoder, outcome=replace(outcome, starts_at_zero=True))
        if parsed.strata and kinds["right-censored"]:
            self.notes += findings.eventless_strata(self.encoder, self.tables)
        basis = self.recipe.build(marginal, parsed.response)
        if basis.inner is not None and marginal.crowded(len(basis.inner.coefficients) - 1):
            self.notes.append(
                f"Nearly all values of {parsed.response} lie in a sliver of its range, which the default basis cannot "
                "resolve, so the coefficients may be far off. Look for an outlier, or pass log_first=True or prob=."
            )
        return basis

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
        sampling, unit = self.weighting.sampling, self.weighting.unit
        problem = Problem(
            self.family, self.basis, self.rows, self.corners, "cpu" if neural else target, sampling=sampling
        )
        encoder, notes = findings.without_collinear(self.encoder, problem)
        notes = self.notes + notes
        for note in notes:
            warn(note)
        later: list[str] = []
        networks = None
        if neural:
            corners = None if self.corners is None else self.corners[:, problem.kept["strata"]]
            result, networks = fit_networks(problem, encoder, self.tables.parts[0], corners, self.nets, settings)
        else:
            result, later = estimate(problem, *problem.solve())
        # Sampling weights were divided by their mean; the totals are reported for the weights as given.
        result = replace(result, sampling=sampling, loglik=unit * result.loglik, null_loglik=unit * result.null_loglik)
        later += coefficient_notes(result, encoder.names, inference or not neural)
        for note in later:
            warn(note)
        sample = replace(self.sample, weight=unit * problem.census.weight)
        fitted = Fitted(
            self.family, encoder, self.basis, result, sample, problem.location.aliases, notes + later, networks
        )
        return Results(fitted, Refits(fitted, self, vars(settings)))

    def with_source(self, source: Source) -> "Model":
        """Return the same kind of model for another formula or other rows."""
        other = object.__new__(type(self))
        other.family, other.recipe, outcome = self.family, self.recipe, self.encoder.outcome
        other.nets = {}
        source = replace(source, weight_type=self.weighting.kind)
        other._read(source, outcome.levels if isinstance(outcome, Ordinal) else None)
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
