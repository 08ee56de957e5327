"""A model bound to its data: reads and checks them once, then chooses the fitter."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from pyontram import limits
from pyontram.bases.marginal import Marginal, tally
from pyontram.bases.recipe import Recipe
from pyontram.bases.thresholds import Thresholds
from pyontram.classical.fit import coefficient_notes, estimate
from pyontram.classical.problem import Problem
from pyontram.distribution import Basis
from pyontram.errors import PyontramError, listing, name_rows, nearest, warn
from pyontram.family import Family
from pyontram.fitted import Fitted
from pyontram.formula.encoder import Encoder
from pyontram.formula.functions import Coded
from pyontram.formula.outcome import Continuous, Ordinal
from pyontram.formula.table import Table, as_frame
from pyontram.formula.training import Source
from pyontram.inference.refits import Refits
from pyontram.neural.fit import fit_networks
from pyontram.neural.schedule import Settings
from pyontram.results import Results
from pyontram.rows import Rows

OPTIONS = ("weights", "cluster", "scale_shift", "inputs", "nets", "context")


class Model:
    """What the presets share. Each takes ``(formula, data, **options)`` and never changes the data.

    Keyword Args:
        weights: Frequencies, as a column's name or an array.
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
        self._read(Source(formula, data, options.get("weights"), options.get("cluster"), inputs, context), levels)

    def _read(self, source: Source, levels: Any) -> None:
        outcome = None if self.recipe is None else Continuous(bool(self.recipe.log_first))
        self.source = source = source.snapshot()
        self.encoder, self.tables, sample = source.read(outcome, levels, pooled=self.family.baseline)
        if self.nets and not self.encoder.parsed.networks:
            raise PyontramError(f"nets names {listing(self.nets)}, but the formula has no cs() or ci() term.")
        strata = ", ".join(map(self.encoder.parsed.term_label, self.encoder.parsed.strata))
        cells = (1 + len(self.encoder.strata.kept)) * (2 if self.recipe is None else 1 + self.recipe.order)
        limits.check_bytes(16 * cells * sample.used / len(self.tables.parts), f"h{f' by {strata}' * bool(strata)}")
        self.corners = self.encoder.corners(self.tables)
        self.rows = self.tables.transform(self.encoder.rows)
        kinds = sum(self.rows.collect(_kinds), Counter())
        self.sample = replace(sample, kinds=dict(kinds))
        self.notes = self._unpictured()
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
        survival = parsed.form not in ("plain", "count") or "entry" in parsed.roles
        marginal = Marginal(self.rows.collect(partial(_tally, parsed.form == "count")), self.sample.used, survival)
        if parsed.form in ("right", "interval") and marginal.range[0] > 0:
            self.encoder = replace(self.encoder, outcome=replace(outcome, starts_at_zero=True))
        if parsed.strata and kinds["right-censored"]:
            self.notes += self._eventless_strata()
        basis = self.recipe.build(marginal, parsed.response)
        if basis.inner is not None and marginal.crowded(len(basis.inner.coefficients) - 1):
            self.notes.append(
                f"Nearly all values of {parsed.response} lie in a sliver of its range, which the default basis cannot "
                "resolve, so the coefficients may be far off. Look for an outlier, or pass log_first=True or prob=."
            )
        return basis

    def _eventless_strata(self) -> list[str]:
        events: dict[str, bool] = {}
        for part in self.tables.collect(partial(_events_by_stratum, self.encoder)):
            events |= {label: found or events.get(label, False) for label, found in part.items()}
        empty = [label for label, found in events.items() if not found]
        message = "has no events, so its h has no finite estimate. Merge it with another stratum."
        return [f"The stratum {listing(empty)} {message}"] if empty else []

    def _unpictured(self) -> list[str]:
        notes = []
        for name, column in self.encoder.schema.items():
            if column.kind == "objects" and name in self.sample.missing and name not in self.source.inputs:
                frame = as_frame(self.source.data)
                rows = name_rows(frame.index[frame[name].isna()])
                notes.append(f"{name!r} is missing in {rows}, which the fit leaves out.")
        return notes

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
        problem = Problem(self.family, self.basis, self.rows, self.corners, "cpu" if neural else target)
        encoder, notes = _without_collinear(self.encoder, problem)
        notes = self.notes + notes
        for note in notes:
            warn(note)
        later: list[str] = []
        networks = None
        if neural:
            corners = None if self.corners is None else self.corners[:, problem.kept["strata"]]
            result, networks = fit_networks(problem, encoder, self.tables.parts[0], corners, self.nets, settings)
        else:
            result, later = estimate(problem, *problem.solve(), robust=self.source.cluster is not None)
        later += coefficient_notes(result, encoder.names, inference or not neural)
        for note in later:
            warn(note)
        sample = replace(self.sample, weight=problem.census.weight)
        fitted = Fitted(
            self.family, encoder, self.basis, result, sample, problem.location.aliases, notes + later, networks
        )
        return Results(fitted, Refits(fitted, self, vars(settings)))

    def with_source(self, source: Source) -> "Model":
        """Return the same kind of model for another formula or other rows."""
        other = object.__new__(type(self))
        other.family, other.recipe, outcome = self.family, self.recipe, self.encoder.outcome
        other.nets = {}
        other._read(source, outcome.levels if isinstance(outcome, Ordinal) else None)
        parsed = other.encoder.parsed
        keys = [*parsed.columns(parsed.inputs), *(network.label for network in parsed.networks)]
        other.nets = {key: net for key, net in self.nets.items() if key in keys}
        return other


def _kinds(rows: Rows) -> Counter:
    return Counter(rows.response.kinds())


def _tally(counts: bool, rows: Rows) -> list:
    response = replace(rows.response, lower=rows.response.upper) if counts else rows.response
    return tally(response, rows.weights)


def _events_by_stratum(encoder: Encoder, table: Table) -> dict[str, bool]:
    parsed, events = encoder.parsed, np.isfinite(encoder.outcome.read(encoder.evaluator, table).upper)
    found = {}
    for term in parsed.strata:
        values = {parsed.label(factor): encoder.evaluator.typed(factor, table) for factor in term}
        values = {name: value.values if isinstance(value, Coded) else value for name, value in values.items()}
        if all(np.shape(value) == events.shape and _is_grouping(value, name) for name, value in values.items()):
            for key, group in pd.DataFrame(values).groupby(list(values), observed=True).indices.items():
                levels = key if isinstance(key, tuple) else [key]
                found[", ".join(f"{name} = {level}" for name, level in zip(values, levels))] = events[group].any()
    return found


def _is_grouping(values: Any, label: str) -> bool:
    return isinstance(values, pd.Categorical) or label.startswith("C(") or len(pd.unique(values)) <= 2


def _without_collinear(encoder: Encoder, problem: Problem) -> tuple[Encoder, list[str]]:
    designs: dict[str, Any] = {part: getattr(encoder, part).keeping(kept) for part, kept in problem.kept.items()}
    dropped = [
        ("scl_" if part == "scale" else "") + design.all_names[position]
        for part, design in designs.items()
        for position in sorted(set(range(len(design.all_names))) - set(design.kept))
    ]
    note = (
        f"Dropped {listing(dropped, 30)}: constant, empty or collinear with earlier columns, so without a "
        "coefficient of its own. Remove it from the formula, or merge levels."
    )
    return replace(encoder, **designs), [note] if dropped else []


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
