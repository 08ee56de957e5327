"""Figures of a fit, in matplotlib. Each takes an axes, or makes one, and returns it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyontram.core.tensors import tensor
from pyontram.data.table import as_frame
from pyontram.errors import PyontramError, check_choice, check_count, require
from pyontram.fit.record import Fitted
from pyontram.inference import assumptions, bands, calibration, learnt, wald
from pyontram.inference.at_hand import RowsAtHand
from pyontram.inference.baseline import baseline
from pyontram.inference.failure import failure
from pyontram.predict.prediction import predict
from pyontram.report.abscissae import abscissae, follow_up

MOST_CURVES = 20


def _plain(text: Any) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def _row_names(fitted: Fitted, frame: pd.DataFrame) -> list[Any]:
    """Name rows by their index or, if that only counts them, by the one or two predictors in which they differ."""
    predictors = [name for name in fitted.encoder.schema if name in frame and frame[name].dtype != object]
    differing = [name for name in predictors if frame[name].nunique() > 1]
    if not isinstance(frame.index, pd.RangeIndex) or len(differing) not in (1, 2):
        return list(frame.index)
    rows = frame[differing].to_dict("records")
    return [", ".join(f"{name} = {value}" for name, value in row.items()) for row in rows]


def _use_ratio_axis(ax: Any) -> None:
    """Make the horizontal axis logarithmic, with plain numbers at ticks that suit its width."""
    ticker = require("matplotlib.ticker", "plot")
    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    ticks = ticker.AutoLocator() if decades < 0.7 else ticker.LogLocator(subs=(1, 2, 5) if decades < 3 else (1,))
    ax.xaxis.set(
        major_locator=ticks, major_formatter=ticker.FormatStrFormatter("%g"), minor_locator=ticker.NullLocator()
    )


def _shades(count: int) -> Any:
    return require("matplotlib", "plot").colormaps["viridis"](np.linspace(0, 0.9, count))


class Plots:
    """The figures of one fit, as ``fit.plot.forest()``. Without ``data`` they use the training rows."""

    def __init__(self, rows: RowsAtHand) -> None:
        self._rows, self._fitted = rows, rows.fitted

    def _axes(self, ax: Any, **size: Any) -> Any:
        """Return the axes to draw on, with the mark of a fit that failed."""
        if ax is None:
            ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained", **size)[1]
        if reason := failure(self._fitted):
            ax.set_title(_plain(f"Warning: {reason}"), loc="right", color="C3", fontsize="medium")
        return ax

    def forest(self, ax: Any = None, alpha: float = 0.05) -> Any:
        """Odds or hazard ratios with their intervals; coefficients, if the model has no ratio."""
        fitted, table = self._fitted, wald.coefficients(self._fitted, alpha)
        ratios = wald.shows_ratios(fitted)
        table = (
            wald.ratios(fitted, table[["lower", "upper"]]).iloc[:, :3]
            if ratios
            else table[["estimate", "lower", "upper"]]
        )
        separated = pd.Series(fitted.estimate.separated, table.index)
        table = table.mask(separated, axis=0)[table.iloc[:, 0].notna() | separated]
        if table.iloc[:, 0].isna().all():
            raise PyontramError("The fit has no finite coefficient to plot.")
        ax, places = self._axes(ax, figsize=(6.4, 1.4 + 0.32 * len(table))), np.arange(len(table))
        ax.axvline(1 if ratios else 0, color="0.6", linewidth=1)
        ax.hlines(places, table["lower"], table["upper"], color="C0")
        ax.plot(table.iloc[:, 0], places, "s", color="C0")
        ax.set_yticks(places, [_plain(f"{name} (separated)" if separated[name] else name) for name in table.index])
        side = f"right: {wald.direction(fitted, ratios)} {_plain(fitted.outcome_name)}"
        name = fitted.effect.name if ratios else "coefficient"
        ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=f"{name}, with {100 * (1 - alpha):g}% interval ({side})")
        if ratios:
            _use_ratio_axis(ax)
        return ax

    def probabilities(self, variable: str, data: Any = None, ax: Any = None, alpha: float = 0.05) -> Any:
        """Class probabilities along a predictor, with the others at their mean or commonest level."""
        if self._fitted.ordinal is None or len(self._fitted.ordinal.levels) > MOST_CURVES:
            raise PyontramError(
                f"This plot is for an ordinal outcome of up to {MOST_CURVES} levels. Use plot.curves()."
            )
        people = self._rows.population(data)
        grid, ax = people.grid(variable), self._axes(ax)
        table, levels = self._banded(grid, "proba", None, alpha), self._fitted.ordinal.levels
        factor = people.levels(variable) is not None
        x = np.arange(len(grid)) if factor else grid[variable]
        for at, (level, colour) in enumerate(zip(levels, _shades(len(levels)))):
            part = table.iloc[at :: len(levels)]
            if factor:
                dodged = x + 0.4 * (at / len(levels) - 0.5)
                ax.plot(dodged, part["estimate"], "o", color=colour, label=_plain(level))
                ax.vlines(dodged, part["lower"], part["upper"], color=colour, linewidth=1)
            else:
                ax.plot(x, part["estimate"], color=colour, label=_plain(level))
                ax.fill_between(x, part["lower"], part["upper"], color=colour, alpha=0.2, linewidth=0)
        if factor:
            ax.set_xticks(x, [_plain(value) for value in grid[variable]])
        ax.set(xlabel=_plain(variable), ylabel="probability", ylim=(0, 1))
        ax.legend(
            title=_plain(self._fitted.outcome_name), loc="upper center", ncols=min(len(levels), 7), columnspacing=1
        )
        return ax

    def _banded(self, data: Any, kind: str, at: Any, alpha: float, inputs: Any = None) -> pd.DataFrame:
        """Return predictions by row and value, with limits where the fit has them and otherwise NaN."""
        if self._fitted.uncertainty.covers_predictions:
            return bands.predict_interval(self._rows.predictors(data), kind, at, alpha, simultaneous=False)
        values = predict(self._fitted, data, kind, at, False, inputs).to_numpy().ravel()
        return pd.DataFrame({"estimate": values, "lower": np.nan, "upper": np.nan})

    def latent(self, data: Any, ax: Any = None, inputs: Mapping[str, Any] | None = None) -> Any:
        """The latent density of the first row of ``data``, cut into the levels' probabilities."""
        fitted, rows = self._fitted, self._rows.predictors(data, inputs)
        if fitted.ordinal is None or not len(rows.table):
            raise PyontramError("This plot needs an ordinal outcome and a complete row. Use plot.curves().")
        distribution, link, ax = rows.distribution().take(slice(1)), fitted.family.link, self._axes(ax)
        centre = -float(distribution.location[0, 0])
        cuts = distribution.trafo(np.arange(fitted.basis.size)[None])[0].numpy() + centre
        reach = np.clip(link.quantile(tensor([0.002, 0.998])).numpy(), -10, 10) + centre
        edges = np.concatenate([[min(reach[0], cuts[0] - 1)], cuts, [max(reach[1], cuts[-1] + 1)]])
        shares = distribution.log_density(np.arange(len(cuts) + 1)[None]).exp()[0]
        for at, colour in enumerate(_shades(len(shares))):
            z, level = (np.linspace(edges[at], edges[at + 1], 100), fitted.ordinal.levels[fitted.ordinal.observed[at]])
            ax.fill_between(
                z,
                link.density(tensor(z - centre))[0].exp().numpy(),
                color=colour,
                label=_plain(f"{level}: {shares[at]:.1%}"),
            )
        ax.vlines(cuts, 0, 1, transform=ax.get_xaxis_transform(), color="0.4", linewidth=0.8, linestyle="--")
        ax.set(xlabel="latent outcome, with the cut-points", ylabel="density", ylim=(0, None))
        if len(shares) <= MOST_CURVES:
            ax.legend(title=_plain(fitted.outcome_name))
        return ax

    def curves(
        self,
        data: Any,
        type: str = "cdf",
        at: Any = None,
        ax: Any = None,
        alpha: float = 0.05,
        inputs: Mapping[str, Any] | None = None,
    ) -> Any:
        """A distribution, survivor, density or hazard curve for each row of ``data``, with pointwise bands."""
        check_choice("type", type, ("cdf", "survivor", "density", "hazard", "cumhazard", "trafo"))
        fitted, frame = self._fitted, as_frame(data)
        index = _row_names(fitted, frame)
        if len(index) > MOST_CURVES:
            raise PyontramError(
                f"This plot draws a curve per row, for up to {MOST_CURVES}. Pass only the rows to compare."
            )
        discrete, last = fitted.discrete, np.full(len(index), np.inf)
        if at is None and fitted.ordinal is None:
            rows = self._rows.predictors(data, inputs)
            at, last = abscissae(rows), follow_up(rows)
        style = "steps-post" if fitted.steps is not None and not discrete else "default"
        labels = fitted.ordinal.levels if at is None and fitted.ordinal else list(at)
        table, ax = self._banded(data, type, at, alpha, inputs), self._axes(ax)
        x = np.arange(len(labels)) if fitted.ordinal else labels
        for row, name in enumerate(index):
            part, shown = table.iloc[row * len(labels) : (row + 1) * len(labels)], np.asarray(x)
            if np.isfinite(last[row]):  # the data say nothing after the follow-up of the row's stratum
                part, shown = part[shown <= last[row]], shown[shown <= last[row]]
            (line,) = ax.plot(shown, part["estimate"], "o-" if discrete else "-", drawstyle=style, label=_plain(name))
            step = None if style == "default" else "post"
            ax.fill_between(
                shown, part["lower"], part["upper"], color=line.get_color(), alpha=0.2, linewidth=0, step=step
            )
        if fitted.ordinal:
            ax.set_xticks(x, [_plain(label) for label in labels])
        y = _plain(fitted.outcome_name)
        ax.set(xlabel=y, ylabel={"cdf": f"P({y} ≤ y)", "survivor": f"P({y} > y)"}.get(type, type))
        ax.legend()
        return ax

    def calibration(
        self, data: Any, bins: int = 10, ax: Any = None, inputs: Mapping[str, Any] | None = None, at: Any = None
    ) -> Any:
        """Observed against predicted shares in ``data``, which should be new rows."""
        table, ax = calibration.table(self._rows.observed(data, inputs), bins, at), self._axes(ax)
        ax.axline((0, 0), slope=1, color="0.6", linewidth=1)
        if table.index.nlevels == 1:
            ax.plot(table["predicted"], table["observed"], "o-")
        else:
            groups = table.groupby(level=0, sort=False)
            for (level, part), colour in zip(groups, _shades(len(groups))):
                label = _plain(f"≤ {level:g}" if isinstance(level, float) else f"≤ {level}")
                ax.plot(part["predicted"], part["observed"], "o-", color=colour, markersize=4, label=label)
            ax.legend(title=_plain(self._fitted.outcome_name))
        ax.set(xlabel="predicted probability", ylabel="observed share", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        return ax

    def proportional_odds(self, ax: Any = None) -> Any:
        """Each coefficient from a separate logistic regression at each threshold, beside the common one."""
        slopes, errors = assumptions.slopes_by_threshold(self._rows.refits)
        cuts, columns = slopes.shape
        ax = self._axes(ax, figsize=(6.4, 1.6 + 0.14 * columns * (cuts + 1)))
        # In standard errors of the common estimate, so that columns in any unit share one axis.
        unit, common = self._fitted.uncertainty.errors, self._fitted.estimate.coefficients
        for cut, (name, colour) in enumerate(zip(baseline(self._fitted).index, _shades(cuts))):
            places = np.arange(columns) + 0.7 * (cut + 0.5) / cuts - 0.35
            ax.errorbar(
                (slopes[cut] - common) / unit,
                places,
                xerr=1.96 * errors[cut] / unit,
                fmt="o",
                markersize=4,
                color=colour,
                label=_plain(name),
            )
        ax.axvline(0, color="0.6", linewidth=1)
        ax.set_yticks(range(columns), [_plain(name) for name in self._fitted.encoder.names])
        ax.set(ylim=(columns - 0.5, -0.5), xlabel="own less common slope, in standard errors of the latter")
        ax.legend(title="threshold", loc="center left", bbox_to_anchor=(1, 0.5))
        return ax

    def term(
        self, term: str | None = None, data: Any = None, ax: Any = None, inputs: Mapping[str, Any] | None = None
    ) -> Any:
        """The curve of a term on one column, against its mean.

        A linear term or spline gets a 95% band. A ``cs(x)`` gets each member's curve, whose spread is no such band.
        """
        if term in wald.term_columns(self._fitted):
            return self._linear_term(
                learnt.linear_curve(self._rows.predictors(data, inputs), str(term)), self._axes(ax)
            )
        curves, ax = learnt.member_curves(self._rows.predictors(data, inputs), term), self._axes(ax)
        numeric = curves.index.dtype.kind == "f"
        x = curves.index if numeric else [_plain(level) for level in curves.index]
        ax.plot(x, curves.to_numpy(), "-" if numeric else ".", color="C0", alpha=0.3, linewidth=1)
        ax.plot(x, curves.mean(axis=1), "-" if numeric else "o", color="C0", linewidth=2)
        ax.plot(x, np.zeros(len(curves)), "|", color="0.4", transform=ax.get_xaxis_transform())
        return self._label_shift(ax, curves.index.name)

    def _linear_term(self, table: pd.DataFrame, ax: Any) -> Any:
        ax.plot(table.index, table["estimate"], color="C0", linewidth=2)
        ax.fill_between(table.index, table["lower"], table["upper"], color="C0", alpha=0.2, linewidth=0)
        return self._label_shift(ax, table.index.name)

    def _label_shift(self, ax: Any, column: Any) -> Any:
        side = "higher" if self._fitted.family.sign < 0 else "lower"
        ax.set(xlabel=_plain(column), ylabel=_plain(f"shift (up: {side} {self._fitted.outcome_name})"))
        return ax

    def learning(self, ax: Any = None) -> Any:
        """The members' loss on their training rows and on those held out, by epoch."""
        history, ax = learnt.ensemble_of(self._fitted).history, self._axes(ax)
        for label, values, colour in (("training", history.training, "C0"), ("held out", history.held_out, "C1")):
            ax.plot(history.epochs, values, color=colour, alpha=0.6, linewidth=1)[0].set_label(label)
        kept = history.held_out[np.searchsorted(history.epochs, history.best), np.arange(len(history.best))]
        ax.plot(history.best, kept, "o", color="C1", label="kept")
        ax.set(
            xlabel="epoch", ylabel="log(1 − kappa)" if self._fitted.family.name == "QWK" else "negative log-likelihood"
        )
        ax.legend()
        return ax

    def extremes(
        self,
        term: str | None = None,
        data: Any = None,
        count: int = 6,
        ax: Any = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> Any:
        """The images to which a network gives the lowest and the highest shift."""
        check_count("count", count, 1, 50)
        at, rows = learnt.position(self._fitted, term), self._rows.predictors(data, inputs)
        plan = learnt.ensemble_of(self._fitted).architecture.terms[at]
        parts = plan.inputs if len(rows.table) else []
        images = next((part for part in parts if part.picture(rows.table, 0) is not None), None)
        if images is None or rows.by_member is None:
            raise PyontramError(f"{plan.label} has no images to show. Use contributions().")
        shifts, ax = rows.by_member[..., at].mean(axis=0), self._axes(ax, figsize=(1.2 * count + 1, 3.2))
        for line, picked in enumerate((shifts.argsort()[:count], shifts.argsort()[::-1][:count])):
            for place, row in enumerate(picked):
                pixels = np.asarray(images.picture(rows.table, row))[..., :3]
                shown = np.clip(pixels, 0, 1) if pixels.shape[2] == 3 else pixels[..., 0]
                ax.imshow(shown, cmap="gray", extent=(place, place + 0.95, 1.25 * line + 0.95, 1.25 * line))
                ax.text(place + 0.475, 1.25 * line + 1, f"{shifts[row]:+.2f}", ha="center", va="top")
        ax.set(xlim=(0, count), ylim=(2.45, 0), xticks=[], frame_on=False, title=_plain(plan.label))
        ax.set_yticks([0.475, 1.725], ["lowest", "highest"])
        return ax
