"""A linear layer on the TF-IDF weights of a text's words."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyontram.fit.neural.networks.base import Dense, Net, Network, Ports
from pyontram.fit.neural.networks.pace import Pace, on_features


@dataclass(frozen=True)
class WordWeights(Network):
    """The words give at most ``width`` outputs directly; a second layer makes any more of those."""

    width: int = 12
    kind: Literal["word weights"] = "word weights"

    def build(self, ports: Ports) -> Net:
        (words,) = ports.row_shape
        return WordLayer(ports.members, words, ports.outputs, self.width, ports.own)

    @property
    def name(self) -> str:
        return "linear layer"

    def pace(self, rows: int, heads: int) -> Pace:
        return on_features(rows, words=True)


class WordLayer(Net):
    """A ridge regression on TF-IDF weights."""

    rate = 5e-2
    decay = 0.0
    ridge = 0.2
    heads_ridge = 2.5
    """Stronger, or the heads would overfit early and stop the training of the rest."""

    def __init__(self, members: int, words: int, outputs: int, width: int, own: int) -> None:
        super().__init__()
        self.own = own
        self.weight = nn.Parameter(torch.zeros(members, words, min(outputs, width)))
        self.widen = nn.Identity() if outputs <= width else Dense(members, width, outputs)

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
