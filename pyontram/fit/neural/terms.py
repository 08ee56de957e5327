"""The network of one term: a module for each of its inputs and, if there are several, their fusion."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pyontram.data.inputs.branches import Branch, TermPlan
from pyontram.data.inputs.image import Images
from pyontram.data.inputs.tabular import Tabular
from pyontram.data.inputs.text import Words
from pyontram.errors import PyontramError
from pyontram.fit.neural import networks
from pyontram.fit.neural.convolutions import Convolutions
from pyontram.fit.neural.shapes import WIDE_FROM, Shape, TermShape


@dataclass(frozen=True)
class Architecture:
    """Plain settings from which the networks are rebuilt.

    A term has ``intercept_outputs`` outputs if it is a ``ci`` and one otherwise, then ``heads`` more.
    """

    terms: list[TermPlan]
    members: int
    intercept_outputs: int
    heads: int
    rows: int
    shapes: list[TermShape]

    @property
    def has_wide_cnn(self) -> bool:
        return self.rows >= WIDE_FROM and any(b.network == "cnn" for term in self.terms for b in term.branches)

    def build(self, nets: Mapping[str, Any]) -> nn.ModuleList:
        return nn.ModuleList(TermNetwork(term, shape, self, nets) for term, shape in zip(self.terms, self.shapes))


class TermNetwork(nn.Module):
    def __init__(self, plan: TermPlan, shape: TermShape, architecture: Architecture, nets: Mapping[str, Any]) -> None:
        super().__init__()
        self.plan, self.intercept = plan, plan.intercept
        self.own = architecture.intercept_outputs if plan.intercept else 1
        outputs = self.own + architecture.heads
        # The words of a text add to its encoder's output; they are not an input of their own.
        self.inputs = sum(branch.network != "words" for branch in plan.branches)
        width = outputs if self.inputs == 1 else shape.fused
        self.branches = nn.ModuleList(
            self._branch(branch, sizes, width, architecture.members, nets)
            for branch, sizes in zip(plan.branches, shape.branches)
        )
        self.fusion = None
        if self.inputs > 1:
            self.fusion = networks.Probe(architecture.members, shape.fused * self.inputs, outputs, shape.fusion)
            self.fusion.dropout, self.fusion.decay = 0.0, 0.1

    def forward(self, batches: list[Any]) -> Tensor:
        parts: list[Tensor] = []
        for branch, module, batch in zip(self.plan.branches, self.branches, batches):
            output = module(batch.unflatten(2, branch.shape) if branch.shape and self.plan.key else batch)
            parts.append(parts.pop() + output if branch.network == "words" else output)
        return parts[0] if self.fusion is None else self.fusion(torch.cat(parts, dim=2))

    def _branch(
        self, branch: Branch, shape: Shape, outputs: int, members: int, nets: Mapping[str, Any]
    ) -> networks.Net:
        source, backbone = branch.source, branch.backbone
        if self.plan.key is not None:
            module = nets.get(self.plan.key)
            if not isinstance(module, nn.Module):
                raise PyontramError(
                    f"{self.plan.label} was fitted with a network of your own. Pass one of the same "
                    f"architecture again, as nets={{{self.plan.key!r}: module}}."
                )
            example, label = torch.zeros(3, *_input_shape(branch), dtype=torch.float32), self.plan.label
            rate = 3e-3 if isinstance(source, Images) else 1e-2
            return networks.Separate(
                members, lambda: networks.Custom(module, label, self.own, outputs - self.own, example), rate, 0.05
            )
        if isinstance(source, Tabular) and shape.rough:
            return networks.FlexibleMlp(members, source.width, outputs, shape, self.own)
        if isinstance(source, Tabular):
            return networks.Mlp(members, source.width, outputs, shape)
        if isinstance(source, Words):
            return networks.WordWeights(
                members, len(source.vocabulary), outputs, shape, self.own if self.inputs == 1 else outputs
            )
        if backbone is not None and branch.network == "frozen":
            return networks.Probe(members, backbone.features, outputs, shape)
        if backbone is not None:
            return networks.Separate(
                members, lambda: networks.Tuned(backbone.module(), backbone.features, outputs), 1e-4, 0.05
            )
        assert isinstance(source, Images) and branch.options is not None
        settings = source.channels, outputs, shape, branch.options
        return networks.Separate(members, lambda: Convolutions(*settings), 4e-3, 0.2)


def _input_shape(branch: Branch) -> tuple[int, ...]:
    if isinstance(branch.source, Images):
        return branch.source.channels, branch.source.height, branch.source.width
    if isinstance(branch.source, Tabular):
        return branch.shape or (branch.source.width,)
    assert branch.backbone is not None
    return (branch.backbone.features,)
