"""What the members minimise: minus the log-likelihood, and the heads' Gaussian loss beside it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyontram.core.bases.smooth import Smooth
from pyontram.core.distribution import Basis, narrow
from pyontram.core.family import Family
from pyontram.core.links.link import Link
from pyontram.core.rows import Rows
from pyontram.fit.neural.members import Members, Outputs

LEAST_VARIANCE = 0.02
"""Of a standardised column given the inputs. Below it, one head would drown the outcome's gradient."""
EASED_BELOW = 0.1
"""Below this variance β is barely identified, and a wide CNN would spend its training on a head that cannot help."""


class _LogProbability(torch.autograd.Function):
    """The shared likelihood with its analytic gradient; an ``exact`` row is a density at ``upper``."""

    @staticmethod
    def forward(ctx: Any, link: Link, lower: Tensor, upper: Tensor, exact: Tensor | None) -> Tensor:
        value, by_lower, by_upper = link.interval(lower, upper)[:3]
        if exact is not None:
            density, slope, _ = link.density(upper)
            value, by_upper = torch.where(exact, density, value), torch.where(exact, slope, by_upper)
            by_lower = torch.where(exact, 0.0, by_lower)
        ctx.save_for_backward(by_lower, by_upper)
        return value

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[None, Tensor, Tensor, None]:
        by_lower, by_upper = ctx.saved_tensors
        # A row far in an exponential tail would wreck Adam's moments, so its pull is bounded.
        damped = incoming[0] / ((by_lower + by_upper).abs() / 20).clamp(min=1)
        return None, damped * by_lower, damped * by_upper, None


class Standardised:
    """Columns at mean 0 and variance 1."""

    def __init__(self, values: np.ndarray, device: torch.device) -> None:
        self.mean, self.deviation = values.mean(axis=0), values.std(axis=0)
        self.values = torch.tensor((values - self.mean) / self.deviation, dtype=torch.float32, device=device)


class Loss:
    """The training rows as tensors. Strata count as linear columns too, since they can confound."""

    def __init__(self, family: Family, basis: Basis, rows: Rows, device: torch.device, kappa: bool = False) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, device=device)

        self.family, self.kappa, self.strata = family, kappa, rows.strata.width
        self.columns = Standardised(rows.strata.beside(rows.shift).toarray(), device)
        self.scales = Standardised(rows.scale.toarray(), device)
        self.weights = tensor(rows.frequencies / rows.frequencies.mean())
        self.offset = None if rows.offset is None else tensor(rows.offset)
        response, self.exact = rows.response, None
        ends = [response.lower, response.upper]
        truncation = [] if response.entry is None or response.exit is None else [response.entry, response.exit]
        if isinstance(basis, Smooth):
            close = narrow(basis, response.lower, response.upper)[0]
            ends = [np.where(close, response.point, end) for end in ends]
            ends += truncation
            t, stretch = basis.locate(np.column_stack(ends))
            values, slopes = basis.design(t)
            self.functions, self.pads = (tensor(values.transpose(1, 2, 0)), tensor(np.where(np.isfinite(t), 0.0, t)))
            self.slopes = tensor((slopes[:, :, 1] * stretch[:, 1]).T)
            self.exact = tensor(close)
        else:
            levels = np.column_stack(ends + truncation).astype(np.int64)
            self.functions = tensor(np.clip(levels, 0, basis.size - 1))
            self.pads = tensor(np.where(levels < 0, -np.inf, np.where(levels == basis.size, np.inf, 0.0)))
            self.levels = tensor(levels[:, 1])

    def __call__(self, members: Members, batches: list[list[Any]], rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outcome's loss and the heads', each ``(members, rows)`` and unweighted."""
        linear, x = members.linear, self.columns.values[rows]
        outputs: Outputs = members(batches, x[..., : self.strata])
        if self.kappa:
            return self._kappa(outputs.curves, rows), x.new_zeros(rows.shape)
        shift, extra = outputs.effects.sum(2), x.new_zeros(rows.shape)
        if outputs.means.shape[3]:
            residual = x - outputs.means.sum(2)
            variance = linear.log_variance.exp() + LEAST_VARIANCE
            if members.has_wide_cnn:
                pull = (variance.detach() / EASED_BELOW).clamp(max=1).square()
                residual = torch.lerp(residual.detach(), residual, pull)
            extra = (residual.square() / variance + variance.log()).sum(2) / 2
            x = residual.detach()
        if x.shape[2]:
            shift = shift + (x * linear.beta).sum(2)
        shift = shift.double() if self.offset is None else shift + self.offset[rows]
        theta = outputs.curves.expand(-1, rows.shape[1], -1)
        if self.exact is None:
            h = theta.gather(2, self.functions[rows])
        else:
            h = (self.functions[rows] * theta[:, :, None]).sum(3)
        if not members.layout.softmax:
            h = h + (linear.steps[..., :1] + members.origin)
        u, rate = h + self.family.sign * shift[..., None], None
        if members.layout.scales:
            rate = ((self.scales.values[rows] * linear.gamma).sum(2, keepdim=True) / 2).exp()
            u = rate * u if self.family.scale_shift else u + (rate - 1) * h
        ends, exact = (u + self.pads[rows]).unbind(2), None if self.exact is None else self.exact[rows]
        value = _LogProbability.apply(self.family.link, ends[0], ends[1], exact)
        if exact is not None:
            slope = (self.slopes[rows] * theta).sum(2) * (1 if rate is None else rate[..., 0])
            value = value + torch.where(exact, slope, 1.0).log()
        if len(ends) == 4:
            value = value - _LogProbability.apply(self.family.link, ends[2], ends[3], None)
        return -value, extra

    def _kappa(self, cuts: Tensor, rows: Tensor) -> Tensor:
        """Return log(1 − κ) of the batch, with quadratic weights, for each of its rows."""
        edges = torch.nn.functional.pad(torch.nn.functional.pad(cuts.sigmoid(), (1, 0)), (0, 1), value=1.0)
        shares, weights = edges.diff(dim=2), self.weights[rows] / self.weights[rows].sum(1, keepdim=True)
        cost = (torch.arange(shares.shape[2], device=cuts.device) - self.levels[rows][..., None]).square()
        observed = (weights * (cost * shares).sum(2)).sum(1)
        expected = ((weights[..., None] * cost).sum(1) * (weights[..., None] * shares).sum(1)).sum(1)
        return ((observed + 1e-9) / (expected + 1e-9)).log()[:, None].expand(rows.shape)
