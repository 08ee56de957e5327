"""The default image network, and its augmentation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyontram.data.inputs.options import Cnn
from pyontram.fit.neural.shapes import Shape


class Convolutions(nn.Module):
    """Strided convolutions down to about 4 × 4, pooling by quadrant since place can matter, and a dense layer.

    The wide network also learns from mirrored images, but is told which they are: a dense layer of its own
    can undo the mirror. Its filters so see twice the data, while left and right keep their meaning.
    """

    def __init__(self, channels: int, outputs: int, shape: Shape, options: Cnn) -> None:
        super().__init__()
        self.options = options
        layers: list[nn.Module] = []
        for width, stride in zip(shape.channels, shape.strides):
            layers += [nn.Conv2d(channels, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]
            channels = width
        hidden, rank = shape.hidden, shape.unmirror
        self.filters = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout(0.1))
        self.dense, self.last = nn.Linear(4 * channels, hidden), nn.Linear(hidden, outputs)
        self.unmirror = None
        with torch.no_grad():
            self.last.weight *= 0.1
            self.last.bias.zero_()
            if rank:
                self.unmirror = nn.Sequential(nn.Linear(4 * channels, rank), nn.Linear(rank, hidden, bias=False))
                self.unmirror.get_parameter("1.weight").zero_()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        mirrors = self.options.flip or self.unmirror is not None
        if self.training:
            return self._read(self._shifted(images), len(images) // 2 * mirrors)
        return (self._read(images, 0) + self._read(images, len(images))) / 2 if mirrors else self._read(images, 0)

    def _read(self, images: Tensor, mirrored: int) -> Tensor:
        """Return the outputs, with the first so many images mirrored."""
        if mirrored:
            images = torch.cat([images[:mirrored].flip(3), images[mirrored:]])
        features = self.filters(images.contiguous(memory_format=torch.channels_last))
        hidden = self.dense(features)
        if self.unmirror is not None:
            side = torch.where(torch.arange(len(images), device=images.device) < mirrored, -1, 1)
            hidden = hidden + side[:, None] * self.unmirror(features)
        return self.last(hidden.relu())

    def _shifted(self, images: Tensor) -> Tensor:
        reach = [round(self.options.shift * side) for side in images.shape[2:]]
        down, right = (int(torch.randint(-most, most + 1, ())) for most in reach)
        return functional.pad(images, (right, -right, down, -down), mode="replicate") if down or right else images
