"""The settings of each default network, as a saved model holds them.

A file says how wide and deep its networks are, so that a later change of the defaults cannot alter its meaning.
"""

import math
from dataclasses import dataclass, replace

from pyontram.data.inputs.branches import Branch, TermPlan
from pyontram.data.inputs.image import Images
from pyontram.data.inputs.tabular import Tabular

WIDE_FROM = 4_000
"""Rows from which the image network gets its full width."""
EMBEDDED_FROM = 2_000
MOST_EMBEDDED = 64
"""Rows from which, and columns up to which, an MLP embeds its columns."""


@dataclass(frozen=True)
class Shape:
    """One network's sizes. A size of 0 leaves that part out.

    Args:
        hidden: Units in each dense hidden layer; for the words of a text, the most outputs that they give directly.
        rough: Units in each layer of an MLP's second, rough path.
        bins: Pieces of the piecewise linear functions by which an MLP embeds each column.
        embedding: The number of such functions for each column.
        channels: Of each convolution in turn.
        strides: Of each convolution in turn.
        unmirror: The rank of the layer that undoes a mirrored image.
    """

    hidden: int = 0
    rough: int = 0
    bins: int = 0
    embedding: int = 0
    channels: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    unmirror: int = 0


@dataclass(frozen=True)
class TermShape:
    """A shape for each branch. If the term has several inputs, each hands ``fused`` features to the ``fusion``."""

    branches: list[Shape]
    fused: int
    fusion: Shape


def default_shape(term: TermPlan, rows: int) -> TermShape:
    """Choose the sizes of a term's networks, for so many training rows."""
    return TermShape([_branch_shape(term, branch, rows) for branch in term.branches], 12, Shape(hidden=64))


def _branch_shape(term: TermPlan, branch: Branch, rows: int) -> Shape:
    source = branch.source
    if branch.network == "mlp" and isinstance(source, Tabular):
        rough = term.intercept and len(term.branches) == 1 and source.width > 1
        plain = Shape(hidden=24 if source.width == 1 else 64, rough=96 if rough else 0)
        embedded = rows >= EMBEDDED_FROM and source.width <= MOST_EMBEDDED
        return replace(plain, bins=24, embedding=2) if embedded else plain
    if branch.network == "cnn" and isinstance(source, Images) and branch.options is not None:
        return _image_shape(max(source.height, source.width), rows >= WIDE_FROM, branch.options.flip)
    return Shape(hidden={"words": 12, "frozen": 64}.get(branch.network, 0))


def _image_shape(side: int, wide: bool, flip: bool) -> Shape:
    """Halve the image until it is about 4 × 4. The wide network has a second convolution at two of its stages."""
    widths = (16, 32, 64, 128) if wide else (12, 24, 32, 48, 64)
    channels, strides = [], []
    for stage in range(max(math.ceil(math.log2(side / 4)), 1)):
        for stride in (2, 1) if wide and stage in (1, 2) else (2,):
            channels.append(widths[min(stage, len(widths) - 1)])
            strides.append(stride)
    return Shape(
        hidden=128 if wide else 64,
        channels=tuple(channels),
        strides=tuple(strides),
        unmirror=8 if wide and not flip else 0,
    )
