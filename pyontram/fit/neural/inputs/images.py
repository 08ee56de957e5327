"""A column of images as a network's input: for convolutions, a pretrained backbone or the user's own module."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from pyontram.data.inputs import axes, image, image_range, repeats
from pyontram.data.inputs.image import ImageFormat, Pixels
from pyontram.data.inputs.image_range import ImageRange
from pyontram.data.inputs.options import Cnn, Pretrained
from pyontram.data.inputs.picture_files import is_array
from pyontram.data.inputs.pretrained import Backbone
from pyontram.data.inputs.store import Store
from pyontram.data.table import Table
from pyontram.errors import PyontramError, name_rows
from pyontram.fit.neural.inputs.base import Input, Request
from pyontram.fit.neural.networks.convolutions import Convolutions
from pyontram.fit.neural.networks.own import OwnModule
from pyontram.fit.neural.networks.pretrained import FineTuned, Frozen
from pyontram.formula.evaluate import Evaluator

CNN_SIDE, OWN_MODULE_SIDE = 64, 512
"""The longest side to which images are left unshrunk by default."""
_TO_KEEP_MORE = {
    Convolutions: "pt.Cnn(size=) keeps more",
    Frozen: "pt.Pretrained(size=) keeps more",
    FineTuned: "pt.Pretrained(size=) keeps more",
    OwnModule: f"your own network gets at most {OWN_MODULE_SIDE} a side",
}


@dataclass(frozen=True, kw_only=True)
class Images(Input):
    """Images in a common ``format``. Those far outside the range that was ``seen`` in training get a warning."""

    kind: ClassVar[str] = "images"

    format: ImageFormat
    seen: ImageRange | None
    network: Convolutions | Frozen | FineTuned | OwnModule

    @classmethod
    def claims(cls, request: Request, expression: str) -> bool:
        """Take any objects but free text, vectors, and signals or volumes for the user's own module."""
        cells = request.cells(expression)
        if cells is None or expression in request.term.texts:
            return False
        if not is_array(cells[0]):
            return True
        if np.ndim(cells[0]) < 2:
            return False
        return request.own_module() is None or axes.other_meaning(np.asarray(cells[0])) is None

    @classmethod
    def learn(cls, request: Request, expressions: list[str]) -> Iterator[tuple[Input, Store]]:
        for name in request.encoder.parsed.columns(expressions):
            chosen = request.choice(name, Cnn, Pretrained)
            if not isinstance(chosen, Cnn) or chosen.channel_axis is None:
                _refuse_signals_and_volumes(name, request.table)
            if isinstance(chosen, Pretrained) and request.own_module() is None:
                yield cls._for_backbone(request, name, chosen)
            else:
                yield cls._from_scratch(request, name, chosen if isinstance(chosen, Cnn) else Cnn())

    @classmethod
    def _from_scratch(cls, request: Request, name: str, options: Cnn) -> tuple[Input, Store]:
        table, own = request.table, request.own_module(reads_pixels=True)
        largest = CNN_SIDE if own is None else OWN_MODULE_SIDE
        form = ImageFormat.learn(name, table, options.size, largest, options.channel_axis).standardised(table)
        pixels = form.encode(table)
        network = own or Convolutions.default(max(form.height, form.width), len(table), options)
        return cls._of(form, pixels, network), pixels

    @classmethod
    def _for_backbone(cls, request: Request, name: str, chosen: Pretrained) -> tuple[Input, Store]:
        backbone = Backbone.fetch(chosen.name, text=False, revision=chosen.revision)
        form = _format_for(backbone, name, request.table, chosen.size or backbone.side)
        pixels = form.encode(request.table)
        if chosen.finetune:
            return cls._of(form, pixels, FineTuned(backbone)), pixels
        frozen, features = Frozen.learn(backbone, pixels, None, request.device, request.progress)
        return cls._of(form, pixels, frozen), features

    @classmethod
    def _of(cls, form: ImageFormat, pixels: Pixels, network: Convolutions | Frozen | FineTuned | OwnModule) -> Input:
        seen = image_range.learn(form.name, pixels.facts)
        return cls(format=form, seen=seen, network=network, repeats=repeats.count(pixels.facts["fingerprint"]))

    def read(self, evaluator: Evaluator, table: Table) -> Store:
        pixels = self.format.encode(table)
        if self.seen is not None:
            image_range.check(self.format.name, pixels.facts, self.seen)
        return pixels

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.format.channels, self.format.height, self.format.width

    @property
    def what(self) -> str:
        return f"{self.format.height} x {self.format.width} x {self.format.channels} images"

    def remarks(self) -> Iterator[str]:
        if self.seen is None:
            return
        (lowest, _, highest), (narrowest, _, widest) = self.seen.height, self.seen.width
        if highest > self.format.height or widest > self.format.width:
            up_to = "up to " if lowest < highest or narrowest < widest else ""
            yield f"shrunk from {up_to}{highest:,.0f} x {widest:,.0f}; {_TO_KEEP_MORE[type(self.network)]}"

    @property
    def identity(self) -> Any:
        return super().identity, self.format.channel_axis

    def picture(self, table: Table, row: int) -> np.ndarray | None:
        return self.format.fit(image.read(table.columns[self.format.name][row], self.format.channel_axis))


def _refuse_signals_and_volumes(name: str, table: Table) -> None:
    arrays = ((row, np.asarray(cell)) for row, cell in enumerate(table.columns[name]) if is_array(cell))
    doubts = {
        row: f"shape {array.shape}, which may be {meaning}"
        for row, array in arrays
        if array.ndim > 1 and (meaning := axes.other_meaning(array))
    }
    if doubts:
        raise PyontramError(
            f"The array in {name!r} is not clearly a picture in {name_rows(table.index[list(doubts)])}: the first has "
            f"{next(iter(doubts.values()))}. The default networks read no signals or volumes, but a torch.nn.Module "
            f"of your own in nets= gets them whole. For a picture, say so by nets={{{name!r}: "
            "pt.Cnn(channel_axis=-1)}, or pass PIL images."
        )


def _format_for(backbone: Backbone, name: str, table: Table, side: int) -> ImageFormat:
    """Keep the whole picture, since a processor's crop may cut off a lesion. A narrow one is stretched square."""
    form = ImageFormat.learn(name, table, side, side)
    if min(form.height, form.width) < max(backbone.patch, side / axes.LONGEST_PICTURE):
        form = replace(form, height=side, width=side)
    return replace(form, channels=len(backbone.mean), mean=backbone.mean, deviation=backbone.deviation)
