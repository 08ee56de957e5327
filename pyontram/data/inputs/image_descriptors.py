"""Images as fixed numbers: pixels at several resolutions, and the answers of filters for spots, lines and textures."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

FILTER_SIDE = 7
ANGLES = 8


def describe(images: Tensor) -> Tensor:
    """Return ``(n, descriptors)`` for images of shape ``(n, channels, height, width)``."""
    grey = images.mean(dim=1, keepdim=True)
    parts = [_pooled(grey, side) for side in (1, 2, 8, 16)] + [_pooled(images, 4)]
    parts += [(_pooled(grey.square(), side) - _pooled(grey, side).square()).abs().sqrt() for side in (1, 2, 4)]
    # The filters run at full resolution, then at half and a quarter of it while the image is large enough.
    for scale in range(3):
        padded = functional.pad(grey, (FILTER_SIDE // 2,) * 4, mode="replicate")
        answers = functional.conv2d(padded, _filters())
        # The extremes find a small feature wherever it lies; the mean size by region measures texture.
        parts += [answers.amax(dim=(2, 3)), answers.amin(dim=(2, 3))]
        sizes = _pooled(answers.abs_(), 4 if scale == 0 else 2)
        parts += [sizes, sizes.mean(dim=(2, 3))]
        if min(grey.shape[2:]) < 4 * FILTER_SIDE:
            break
        grey = functional.avg_pool2d(grey, 2)
    return torch.cat([part.flatten(1) for part in parts], dim=1)


def _pooled(images: Tensor, side: int) -> Tensor:
    return functional.adaptive_avg_pool2d(images, (min(side, images.shape[2]), min(side, images.shape[3])))


@cache
def _filters() -> Tensor:
    """Return ``(filters, 1, side, side)``. Each sums to 0, so that it ignores brightness."""
    down, across = np.indices((FILTER_SIDE, FILTER_SIDE)) - FILTER_SIDE // 2

    def bump(centre: float, width: float) -> np.ndarray:
        values = np.exp(-((down - centre) ** 2 + (across - centre) ** 2) / (2 * width**2))
        return values / values.sum()

    # Spots of one to three pixels, against their surroundings.
    filters = [bump(centre, width) - bump(centre, 2 * width) for centre, width in ((0, 0.4), (0.5, 0.5), (0, 1.0))]
    # Stripes and checks with periods of two and four pixels.
    for frequency in (math.pi, math.pi / 2):
        filters += [bump(0, 1.5) * np.cos(frequency * axis) for axis in (down, across, down + across)]
    for angle in np.arange(ANGLES) * math.pi / ANGLES:
        distance = math.cos(angle) * down + math.sin(angle) * across
        line, flanks = np.exp(-(distance**2) / 0.3), np.exp(-(distance**2) / 1.5)
        filters += [line / line.sum() - flanks / flanks.sum(), distance * flanks]
    stacked = np.array(filters)
    return torch.from_numpy((stacked - stacked.mean(axis=(1, 2), keepdims=True)).astype(np.float32))[:, None]
