"""The default networks. Each holds all members of the ensemble: ``(members, rows, ...)`` in and out."""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyontram.errors import PyontramError
from pyontram.inputs.options import Cnn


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
        self.weight = nn.Parameter(
            torch.empty(members, inputs, outputs).uniform_(-1, 1) * gain / math.sqrt(inputs)
        )
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-1, 1) * bias)

    def forward(self, batch: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, batch, self.weight)


class Mlp(Net):
    """Two smooth hidden layers. A group penalty on each input's weights lets it ignore idle columns."""

    sparsity = 0.25
    dropout = 0.0

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        hidden = 24 if inputs == 1 else 64
        self.first = Dense(members, inputs, hidden, bias=0.5 + (inputs == 1))
        self.second = Dense(members, hidden, hidden)
        self.last = Dense(members, hidden, outputs, gain=0.1)

    def forward(self, batch: Tensor) -> Tensor:
        batch = functional.dropout(batch, self.dropout, self.training)
        return self.last(functional.silu(self.second(functional.silu(self.first(batch)))))

    def penalty(self, rows: int) -> Tensor | float:
        return self.sparsity / math.sqrt(rows) * self.first.weight.norm(dim=2).sum()


class Probe(Mlp):
    """The MLP on a frozen backbone's features, which are many and each carry a little."""

    rate = 2e-3
    decay = 1.0
    dropout = 0.2

    def penalty(self, rows: int) -> Tensor | float:
        return 0.0


class WordWeights(Net):
    """A ridge regression on TF-IDF weights."""

    rate = 2e-2
    decay = 0.0
    ridge = 0.2

    def __init__(self, members: int, words: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(members, words, min(outputs, 12)))
        self.widen = nn.Identity() if outputs <= 12 else Dense(members, 12, outputs)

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
        return self.ridge / rows * self.weight.square().sum()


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


class Convolutions(nn.Module):
    """Strided convolutions down to about 4 × 4. The last pooling keeps quadrants apart, since place can matter."""

    def __init__(self, channels: int, side: int, outputs: int, options: Cnn, large: bool) -> None:
        super().__init__()
        self.options = options
        layers: list[nn.Module] = []
        widths = (16, 32, 64, 96, 128) if large else (12, 24, 32, 48, 64)
        for stage in range(max(math.ceil(math.log2(side / 4)), 1)):
            width = widths[min(stage, len(widths) - 1)]
            for stride in (2, 1) if large and stage == 2 else (2,):
                layers += [
                    nn.Conv2d(channels, width, 3, stride, 1, bias=False),
                    nn.BatchNorm2d(width),
                    nn.ReLU(True),
                ]
                channels = width
        last = nn.Linear(4 * channels, outputs)
        with torch.no_grad():
            last.weight *= 0.1
            last.bias.zero_()
        self.layers = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout(0.1), last)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        if self.training:
            images = self._augment(images)
        return self.layers(images.contiguous(memory_format=torch.channels_last))

    def _augment(self, images: Tensor) -> Tensor:
        reach = [round(self.options.shift * side) for side in images.shape[2:]]
        down, right = (int(torch.randint(-most, most + 1, ())) for most in reach)
        if down or right:
            images = functional.pad(images, (right, -right, down, -down), mode="replicate")
        return images.flip(3) if self.options.flip and torch.rand(()) < 0.5 else images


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
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])) for layer in layers
        ]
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
