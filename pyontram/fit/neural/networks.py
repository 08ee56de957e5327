"""The default networks. Each holds all members of the ensemble: ``(members, rows, ...)`` in and out."""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyontram.errors import PyontramError
from pyontram.fit.neural.shapes import Shape


class Net(nn.Module):
    """``rate`` and ``decay`` are AdamW's settings for this network's parameters."""

    rate = 1e-2
    decay = 0.3

    def penalty(self, rows: int) -> Tensor | float:
        """Return what is added to the mean loss when training on so many rows."""
        return 0.0

    def member_state(self, member: int) -> list[Tensor]:
        return [tensor[member] for tensor in self.state_dict().values()]


class Dense(nn.Module):
    """One linear layer per member, in a single batched product."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0, bias: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-1, 1) * gain / math.sqrt(inputs))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-1, 1) * bias)

    def forward(self, batch: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, batch, self.weight)


class Embedding(nn.Module):
    """Piecewise linear functions of each column (Gorishniy, Rubachev and Babenko 2022), mapped to a hidden layer.

    They let a smooth network learn jumps and ripples. ``rises`` holds how much each function climbs over each bin, and
    the bins divide the range of a standardised column evenly.
    """

    reach = 2.5
    """The bins run from minus this to plus this."""

    def __init__(self, members: int, inputs: int, shape: Shape) -> None:
        super().__init__()
        self.rises = nn.Parameter(torch.empty(members, inputs, shape.bins, shape.embedding).uniform_(-0.02, 0.02))
        self.weight = nn.Parameter(torch.empty(members, inputs * shape.embedding, shape.hidden).uniform_(-0.5, 0.5))

    def forward(self, batch: Tensor) -> Tensor:
        members, inputs, bins, _ = self.rises.shape
        position = ((batch + self.reach) * (bins / (2 * self.reach))).clamp(0, bins)
        number = position.detach().long().clamp(0, bins - 1)
        # A bin's starting height is the sum of the rises below it, less half of all, which about centres the function.
        starts = self.rises.cumsum(2) - self.rises - self.rises.sum(2, keepdim=True) / 2
        first_bin = bins * torch.arange(members * inputs, device=batch.device).view(members, 1, inputs)
        at = (first_bin + number).flatten()
        within = (position - number).flatten()
        heights = [
            torch.addcmul(start.index_select(0, at), rise.index_select(0, at), within).view(batch.shape)
            for start, rise in zip(starts.flatten(0, 2).unbind(1), self.rises.flatten(0, 2).unbind(1))
        ]
        return torch.bmm(torch.cat(heights, dim=2), self.weight)


class Mlp(Net):
    """Two smooth hidden layers. A group penalty on each input's weights lets it ignore idle columns."""

    sparsity = 0.25
    flatness = 0.05
    """The same kind of penalty on each bin of the embedding, which leaves it flat unless the data ask otherwise."""
    dropout = 0.0

    def __init__(self, members: int, inputs: int, outputs: int, shape: Shape) -> None:
        super().__init__()
        hidden = shape.hidden
        self.first = Dense(members, inputs, hidden, bias=0.5 + (inputs == 1))
        self.second = Dense(members, hidden, hidden)
        self.last = Dense(members, hidden, outputs, gain=0.1)
        self.embedding = Embedding(members, inputs, shape) if shape.bins else None

    def forward(self, batch: Tensor) -> Tensor:
        batch = functional.dropout(batch, self.dropout, self.training)
        first = self.first(batch) if self.embedding is None else self.first(batch) + self.embedding(batch)
        return self.last(functional.silu(self.second(functional.silu(first))))

    def penalty(self, rows: int) -> Tensor | float:
        weight = self.first.weight
        total = self.sparsity * weight.norm(dim=2).sum() if weight.shape[1] > 1 else 0.0
        if self.embedding is not None:
            total = total + self.flatness * self.embedding.rises.norm(dim=3).sum()
        return total / math.sqrt(rows)


class FlexibleMlp(Mlp):
    """The smooth MLP plus a rough one, with ReLU and dropout, that adds to the first ``own`` outputs.

    The rough path predicts real tables better. The heads do without it, since β needs them precise.
    """

    def __init__(self, members: int, inputs: int, outputs: int, shape: Shape, own: int) -> None:
        super().__init__(members, inputs, outputs, shape)
        width = shape.rough
        layers = (
            Dense(members, inputs, width, bias=0.5),
            Dense(members, width, width),
            Dense(members, width, own, gain=0.1),
        )
        self.rough = nn.ModuleList(layers)

    def forward(self, batch: Tensor) -> Tensor:
        smooth = super().forward(batch)
        for layer in self.rough[:-1]:
            batch = functional.dropout(layer(batch).relu(), 0.5, self.training)
        rough = self.rough[-1](batch)
        return smooth + functional.pad(rough, (0, smooth.shape[2] - rough.shape[2]))

    def penalty(self, rows: int) -> Tensor | float:
        first: Any = self.rough[0]
        return super().penalty(rows) + 0.1 * self.sparsity / math.sqrt(rows) * first.weight.norm(dim=2).sum()


class Probe(Mlp):
    """The MLP on a frozen backbone's features, which are many and each carry a little."""

    rate = 2e-3
    decay = 5.0
    dropout = 0.35

    def penalty(self, rows: int) -> Tensor | float:
        return 0.0


class WordWeights(Net):
    """A ridge regression on TF-IDF weights."""

    rate = 5e-2
    decay = 0.0
    ridge = 0.2
    heads_ridge = 2.5
    """Stronger, or the heads would overfit early and stop the training of the rest."""

    def __init__(self, members: int, words: int, outputs: int, shape: Shape, own: int) -> None:
        super().__init__()
        self.own = own
        self.weight = nn.Parameter(torch.zeros(members, words, min(outputs, shape.hidden)))
        self.widen = nn.Identity() if outputs <= shape.hidden else Dense(members, shape.hidden, outputs)

    def forward(self, batch: tuple[Tensor, Tensor, Tensor, torch.Size]) -> Tensor:
        words, starts, weights, shape = batch
        member = torch.arange(shape[0], device=words.device).repeat_interleave(starts[:: shape[1]].diff())
        sums = functional.embedding_bag(
            words + member * self.weight.shape[1],
            self.weight.flatten(0, 1),
            starts,
            mode="sum",
            per_sample_weights=weights,
            include_last_offset=True,
        )
        return self.widen(sums.unflatten(0, shape))

    def penalty(self, rows: int) -> Tensor | float:
        squares = self.weight.square().sum((0, 1))
        return (self.ridge * squares[: self.own].sum() + self.heads_ridge * squares[self.own :].sum()) / rows


class Separate(Net):
    """Members that are ordinary modules, run one after the other."""

    def __init__(self, members: int, make: Callable[[], nn.Module], rate: float, decay: float) -> None:
        super().__init__()
        self.members = nn.ModuleList(make() for _ in range(members))
        self.rate, self.decay = rate, decay

    def forward(self, batch: Tensor) -> Tensor:
        return torch.stack([member(rows) for member, rows in zip(self.members, batch)])

    def member_state(self, member: int) -> list[Tensor]:
        return list(self.members[member].state_dict().values())


class Custom(nn.Module):
    """A copy of the user's module. Any extra heads read what its last linear layer reads."""

    def __init__(self, module: nn.Module, label: str, own: int, heads: int, example: Tensor) -> None:
        super().__init__()
        self.module, self.own = copy.deepcopy(module).float().cpu().eval(), own
        try:
            with torch.no_grad():
                output, features = self._run(example)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise PyontramError(
                f"Your network for {label} fails on a float32 batch of shape {tuple(example.shape)}: {error}"
            ) from error
        shape = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if shape != (len(example), own) and (shape, own) != ((len(example),), 1):
            raise PyontramError(
                f"Your network for {label} must return the shape (rows, {own}), but for {len(example)} rows it "
                f"returns {shape}. Give its last layer {own} output{'s' * (own > 1)}."
            )
        self.heads = nn.Linear(features[0].numel(), heads) if heads else None

    def _run(self, batch: Tensor) -> tuple[Any, Tensor]:
        seen: list[Tensor] = []
        layers = [layer for layer in self.module.modules() if isinstance(layer, nn.Linear)]
        hooks = [layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])) for layer in layers]
        try:
            output = self.module(batch)
        finally:
            for hook in hooks:
                hook.remove()
        return output, seen[-1] if seen and len(seen[-1]) == len(batch) else batch

    def forward(self, batch: Tensor) -> Tensor:
        output, features = self._run(batch.contiguous())
        output = output.reshape(len(batch), self.own)
        return output if self.heads is None else torch.cat([output, self.heads(features.flatten(1))], dim=1)


class Tuned(nn.Module):
    """A pretrained backbone and a new last layer."""

    def __init__(self, backbone: nn.Module, features: int, outputs: int) -> None:
        super().__init__()
        self.backbone, self.last = backbone, nn.Linear(features, outputs, bias=False)
        self.norm = nn.LayerNorm(features, elementwise_affine=False)
        nn.init.zeros_(self.last.weight)

    def forward(self, batch: Tensor) -> Tensor:
        # The factor lets the new layer learn ten times as fast as the pretrained ones.
        return 10 * self.last(self.norm(self.backbone(batch)))
