"""What a user can pass in ``nets=`` besides a module of their own."""

import os
from dataclasses import dataclass

from pyontram.errors import PyontramError, check_count


@dataclass(frozen=True)
class Cnn:
    """The default image network, with other settings.

    Args:
        size: Pixels along the longer side. By default the images' own, up to 64.
        shift: Largest random shift in training, as a share of the side.
        flip: Whether to mirror images at random. Off by default, since left and right may matter.
        channel_axis: Says that arrays are pictures, whatever their shape, with their channels on this axis.
    """

    size: int | None = None
    shift: float = 1 / 16
    flip: bool = False
    channel_axis: int | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            check_count("size", self.size, 4, 2048)
        if self.channel_axis is not None:
            check_count("channel_axis", self.channel_axis, -3, 2)
        if not 0 <= self.shift <= 0.5:
            raise PyontramError(f"shift must lie between 0 and 0.5, not {self.shift!r}.")


@dataclass(frozen=True)
class Pretrained:
    """A pretrained image backbone or text encoder.

    Args:
        name: A model's name on the Hugging Face hub, or a folder that holds one.
        finetune: Whether to train its weights too. If not, its features are computed once.
        size: Pixels along the longer side of an image. By default the size that the model was trained on.
        revision: A branch, tag or commit on the hub. The summary shows the commit that was used.
    """

    name: str | os.PathLike
    finetune: bool = False
    size: int | None = None
    revision: str | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            check_count("size", self.size, 32, 2048)
